"""The registry of public sources.

To add one, write its keys, its plan and its `Source` in a file of their own, and give it a line in
`_SOURCES`. Recipes, `dwellgrid sources`, the credits and the manual's reference all follow.
"""

from dwellgrid.catalogue import (
    copernicus,
    geoboundaries,
    ghsl,
    hdx,
    lights,
    overture,
    worldbank,
    worldcover,
    wpp,
)
from dwellgrid.catalogue.source import Source

_SOURCES = (
    *ghsl.GHSL_SOURCES,
    *overture.OVERTURE_SOURCES,
    worldcover.WORLDCOVER_SOURCE,
    copernicus.DEM_SOURCE,
    lights.LIGHTS_SOURCE,
    hdx.HDX_SOURCE,
    geoboundaries.GEOBOUNDARIES_SOURCE,
    wpp.WPP_SOURCE,
    worldbank.WORLDBANK_SOURCE,
)

CATALOGUE: dict[str, Source] = {source.terms.name: source for source in _SOURCES}
"""Every source by its name, in the order in which they are listed."""
