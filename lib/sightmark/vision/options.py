"""The settings of extraction, retrieval and clustering, apart from their heavy imports."""

from pydantic import Field

from sightmark.options import Options

BURST_SHARE = 0.25  # photos that share more of their features were taken from one spot


class FeatureOptions(Options):
    side_px: int = Field(default=900, ge=128, le=4096)
    """The long side at which features are found. Smaller photos are enlarged up to twice."""
    max_features: int = Field(default=2200, ge=50, le=16_000)
    """The most features kept a photo. Each takes 24 bytes."""
    min_features: int = Field(default=10, ge=1)
    """A photo with fewer is rejected as `featureless`."""
    min_contrast: float = Field(default=1.5, gt=0)
    """The faintest blob that is a feature, in grey levels."""
    thumbnail_px: int = Field(default=320, ge=0, le=1024)
    """The long side of the stored thumbnails; 0 stores none."""


class DeepOptions(Options):
    enabled: bool = False
    """Use DINOv2 embeddings too (`--deep`)."""
    model: str = "facebook/dinov2-small"
    """A model's name on the Hugging Face hub, or a folder that every executor can read."""
    patches: int = Field(default=256, ge=16)
    """About how many patches a photo is cut into."""


class VocabularyOptions(Options):
    sample_photos: int = Field(default=240, ge=1, le=10_000)
    """The photos, chosen by hash, that the vocabulary is trained on."""
    descriptors: int = Field(default=160_000, ge=1000, le=2_000_000)
    """The most descriptors of those photos that training uses."""
    branches: int = Field(default=64, ge=1, le=128)
    """Words on the first level."""
    leaves: int = Field(default=64, ge=1, le=128)
    """Words under each of them."""
    iterations: int = Field(default=6, ge=1)
    """Rounds of k-means."""


class BlockOptions(Options):
    photos: int = Field(default=4000, ge=2, le=60_000)
    """The most photos in one inverted file. A collection that fits is searched exhaustively."""
    probes: int = Field(default=4, ge=2)
    """The blocks that a photo searches, the one among its matches' matches included."""
    geo_cell_m: float = Field(default=400, ge=0)
    """A geotagged photo also searches the photos in its map cell of this size; 0 for none."""


class SearchOptions(Options):
    max_hamming_bits: int = Field(default=46, ge=0, le=128)
    """Features of one word match if their 128-bit signatures differ in no more bits."""
    shortlist: int = Field(default=64, ge=1)
    """The best-scoring photos that are all verified. Past them, ever fewer are."""
    min_strength: float = Field(default=2.5, gt=0)
    """The weight of inliers that makes a pair verified. A distinctive inlier weighs about 0.5."""


class ClusterOptions(Options):
    link_strength: float = Field(default=3.0, gt=0)
    """Weaker pairs only attach a leftover photo to a cluster; they never shape one."""
    weak_link_m: float = Field(default=1000, gt=0)
    """A weak pair does not count if its photos' geotags are farther apart than this."""
    k: int = Field(default=15, ge=1, le=100)
    """The neighbours in a photo's structure."""
    epsilon: float = Field(default=0.5, gt=0, le=1)
    """The structural similarity at which two photos are similar."""
    mu: int = Field(default=3, ge=1)
    """The similar neighbours that make a photo a core."""
    status_sharing: float | None = Field(default=None, gt=0, le=1)
    """A core shares its status with neighbours this similar (the thesis: 0.8). Approximate."""
    part_vertices: int = Field(default=250_000, ge=1)
    """About how many photos one task scans. Exact results do not depend on it."""
    min_focus: float = Field(default=0.75, ge=0)
    """How far a pair's inliers must lie on both photos' subjects to shape or merge clusters."""
    max_split: float = Field(default=0.2, ge=0, le=1)
    """A photo has two subjects, and joins neither to the other, if more of its pairs lie apart."""
    merge_bridges: float = Field(default=0.2, ge=0)
    """The share of a cluster's photos that must match a larger one to merge into it; 2 is never."""
    burst_s: float = Field(default=120, ge=0)
    """One user's alike photos, taken within this time, count as one."""
    split_gap_m: float = Field(default=3000, gt=0)
    """Groups of a cluster's geotags this far apart are look-alikes, and are split."""
