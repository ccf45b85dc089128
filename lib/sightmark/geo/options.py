"""The settings of localization and naming, apart from the algorithms so that they load fast."""

from pydantic import Field

from sightmark.geo.methods import Method
from sightmark.options import Options


class ConsensusOptions(Options):
    """The default method, which also judges the error and the status for the other eight."""

    viewpoint_m: float = Field(default=100.0, gt=0)
    """Geotags about this close together support the same place."""
    peak_m: float = Field(default=12.0, gt=0)
    """The width of the kernel that finds the position within a place: about a GPS fix's error."""
    coarse_m: float = Field(default=50.0, gt=0)
    """A geotag that is only this precise counts half."""
    namesake_m: float = Field(default=1000.0, gt=0)
    """Places farther apart than this compete for a name."""
    ambiguous_ratio: float = Field(default=0.4, gt=0, le=1)
    """A POI is `ambiguous` if its runner-up has this share of the winner's support."""
    min_users: int = Field(default=4, ge=1)
    """A POI is `uncertain` if fewer users agree on its place."""
    max_error_m: float = Field(default=250.0, gt=0)
    """A POI is `uncertain` if its `error_m` is larger."""
    area_m: float = Field(default=400.0, gt=0)
    """A name is an `area` if many of its users are farther than this from its two best places."""
    use_scale: bool = True
    """With pixels, work out distances from the landmark's apparent size."""


class PaperOptions(Options):
    """The methods of Popescu and Shabou (2013), with the paper's values."""

    close_m: float = Field(default=50.0, gt=0)
    """Photos taken within this distance are examples of close-ups."""
    far_m: float = Field(default=300.0, gt=0)
    """Photos taken beyond this distance are examples of far views."""
    text_share: float = Field(default=0.4, gt=0, le=1)
    """The share of a POI's photos, best first, that the textual ranker calls close-ups."""
    visual_threshold: float = Field(default=0.6, ge=0, lt=1)
    """The visual score above which a photo is a close-up."""
    neighbour_share: float = Field(default=0.6, gt=0, le=1)
    """The paper's `neigh`: the share of photos nearest to the first estimate that is kept."""
    seeds: int = Field(default=10, ge=1)
    """The paper's `k`: how many of the best close-ups seed density clustering."""
    radius_m: float = Field(default=100.0, gt=0)
    """The paper's `rad`: the radius of a seed's cluster."""
    min_clusters: int = Field(default=3, ge=1)
    """The fewest clusters that X-Means makes."""
    max_clusters: int = Field(default=10, ge=1)
    """The most clusters that X-Means makes."""
    training_photos: int = Field(default=50_000, ge=2)
    """The most photos from which the rankers' examples are chosen."""
    visual_examples: int = Field(default=2000, ge=1)
    """The most examples of each class that the visual classifier learns from."""


class NamingOptions(Options):
    """Names for discovered clusters."""

    min_share: float = Field(default=0.1, gt=0, le=1)
    """The least share of a cluster's users that must give a term."""
    min_contrast: float = Field(default=4.0, ge=1)
    """How many times more common a term must be in the cluster than around it."""
    max_aliases: int = Field(default=5, ge=0)
    """The most aliases that a cluster gets."""
    link_m: float = Field(default=2000.0, gt=0)
    """A cluster is linked to a gazetteer entry of its name within this distance, plus its error."""


class LocateOptions(Options):
    method: Method = "sightmark"
    """How a POI's position is found: the default, or one of the paper's eight methods."""
    closeup_labels: str | None = None
    """A table of `photo_id` and `label` (`close` or `far`) to train the paper's rankers on.
    By default they learn from the collection itself."""
    consensus: ConsensusOptions = ConsensusOptions()
    paper: PaperOptions = PaperOptions()
    naming: NamingOptions = NamingOptions()
