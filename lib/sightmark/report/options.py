"""The report's settings, apart from its code so that reading them imports nothing heavy."""

from pydantic import Field

from sightmark.options import Options


class ReportOptions(Options):
    title: str = Field(default="Points of interest", min_length=1)
    """The heading of the first page."""

    include_hidden: bool = False
    """Also show what may be private: hidden POIs, the run's notes and rejected photos' ids."""

    licences: tuple[str, ...] = ()
    """Show only photos under these licences, whatever the case; `unknown` stands for none given.
    Empty shows all. The other photos still count, and remain as dots on the maps."""

    photos_per_poi: int = Field(default=24, ge=2, le=500)
    """The most photos on a POI's page, spread evenly from the closest view to the farthest."""

    max_photos: int = Field(default=50_000, ge=1)
    """Shared equally among the POIs when there are many, to bound the size of the site.
    Each POI keeps two photos, its cover and its matched pair."""

    max_pois: int = Field(default=20_000, ge=1)
    """The most POIs in the report; those with the most users come first."""

    tile_url: str = Field(
        default="https://tile.openstreetmap.org/{z}/{x}/{y}.png",
        pattern=r"^$|^https?://(\{s\}\.)?[\w.-]+(:\d+)?/\S*$",
    )
    """Where the maps' Street map button gets its tiles. Empty removes the button."""

    tile_attribution: str = "© OpenStreetMap contributors"
    """The credit that the tile server asks for, as plain text."""

    tiles_on: bool = False
    """Load tiles as soon as a page opens. The tile server then learns which places are viewed."""
