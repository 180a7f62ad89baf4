"""Nobody is lost: the written files give each zone its count, read just as `totals` reads them."""

from pathlib import Path

import numpy as np

from dwellgrid.errors import AuditError
from dwellgrid.population.allocate import Allocation
from dwellgrid.summary.years import AuditRecord
from dwellgrid.tiles import Engine
from dwellgrid.zonal.opening import open_files, people_map
from dwellgrid.zonal.polygons import Polygons
from dwellgrid.zonal.survey import survey

# The relative gap that dwellgrid promises. A float32 cell holds its people to about a tenth of it.
_TOLERANCE = 1e-6

# The gap of a zone or a map with nobody is taken over this many people, so that it stays finite.
_LEAST_PEOPLE = 1e-9


def audit(engine: Engine, raster: Path, allocation: Allocation) -> AuditRecord:
    """Sum a written map over the zones that it was made from, and fail unless everyone is there.

    Parameters
    ----------
    engine : Engine
        Runs the work on the tiles.
    raster : Path
        The written map of people per cell.
    allocation : Allocation
        The zones and counts that the map must hold.

    Returns
    -------
    AuditRecord
        The people counted and written, and the relative gaps between those.

    Raises
    ------
    AuditError
        If a zone, or the whole map, is off by more than a millionth of its count.
    """
    count = allocation.count
    zoning = allocation.zoning
    source = people_map(open_files([str(raster)]).bands)
    found = survey(engine, source, Polygons.on(zoning, source.homes))

    by_polygon = np.nan_to_num(found.people[:, 0])
    by_zone = np.bincount(zoning.labels, by_polygon, len(count))
    zone_gaps = np.abs(by_zone - count) / np.maximum(count, _LEAST_PEOPLE)
    worst_zone_gap = float(np.max(zone_gaps, initial=0))

    counted = count.sum()
    written = float(found.total[0])
    total_gap = float(abs(written - counted) / max(counted, _LEAST_PEOPLE))

    # Put this way round, a gap that is NaN fails too.
    if not (worst_zone_gap <= _TOLERANCE and total_gap <= _TOLERANCE):
        raise AuditError(
            f"{raster.name} failed its audit and was not published: it holds {written:,.1f} people "
            f"of {counted:,.1f}, and the worst zone is off by {worst_zone_gap:.1e} of its count. "
            "Check that the disk is not full, or else please report this, with the recipe."
        )
    return AuditRecord(
        zones=len(count),
        counted=float(counted),
        written=written,
        total_gap=total_gap,
        worst_zone_gap=worst_zone_gap,
    )
