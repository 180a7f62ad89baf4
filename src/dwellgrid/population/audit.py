"""Nobody is lost: the written files give each zone its count, read just as `totals` would read them."""

from pathlib import Path

import numpy as np

from dwellgrid.errors import AuditError
from dwellgrid.population.allocate import Allocation
from dwellgrid.tiles import Engine
from dwellgrid.zonal.opening import open_files, people_map
from dwellgrid.zonal.polygons import Polygons
from dwellgrid.zonal.survey import survey

TOLERANCE = 1e-6
# The gap of a zone or a map with nobody is taken over this many people, so that it stays finite.
_LEAST_PEOPLE = 1e-9


def audit(engine: Engine, raster: Path, allocation: Allocation) -> dict[str, float]:
    """Sum a written map over the zones that it was made from, and fail unless everyone is there."""
    count = allocation.count
    zoning = allocation.zoning
    source = people_map(open_files([str(raster)]).bands)
    found = survey(engine, source, Polygons.on(zoning, source.homes))
    by_zone = np.bincount(zoning.labels, np.nan_to_num(found.people[:, 0]), len(count))
    written = float(found.total[0])
    zone_gap = float(np.max(np.abs(by_zone - count) / np.maximum(count, _LEAST_PEOPLE), initial=0))
    total_gap = float(abs(written - count.sum()) / max(count.sum(), _LEAST_PEOPLE))
    if not (zone_gap <= TOLERANCE and total_gap <= TOLERANCE):
        raise AuditError(
            f"{raster.name} failed its audit and was not published: it holds {written:,.1f} people of "
            f"{count.sum():,.1f}, and the worst zone is off by {zone_gap:.1e} of its count. Check that the disk is "
            "not full, or else please report this, with the recipe."
        )
    return {
        "zones": len(count),
        "counted": float(count.sum()),
        "written": written,
        "total_gap": total_gap,
        "worst_zone_gap": zone_gap,
    }
