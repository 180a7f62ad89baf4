"""The crosswalk: the share of each source that goes to each target."""

from dataclasses import dataclass, replace
from typing import Self

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from dwellgrid.errors import InputError
from dwellgrid.read.shapes import repair
from dwellgrid.tiles import Engine
from dwellgrid.transfer.frames import ZoneFrame
from dwellgrid.transfer.overlay import Lattice, ZonePairs

# A source with less of its ground than this outside the targets is covered. The rest is rounding.
_COVERED_TO = 1e-6
# Targets that cover this share of the sources are taken for another tiling of the same ground.
_LEAST_TILED = 0.9


@dataclass(frozen=True)
class Intersections:
    """How the targets lie on the sources.

    Targets that overlap, as buffers do, each get all that is on their ground. Their union is then
    added as further targets, so that what they hold between them is known too.

    Attributes
    ----------
    sources, targets : numpy.ndarray
        The polygons, in `crs`. The parts of any union follow the user's own targets.
    crs : str
        The sources' CRS.
    pairs : ZonePairs
        The sources and targets that share ground.
    source_ground : numpy.ndarray
        Each source's area, in the unit of the pairs' ground.
    target_cells : numpy.ndarray
        The area of each of the user's targets, in the unit of the pairs' cells.
    overlapping_sources, overlapping_targets : numpy.ndarray of bool
        Marks the user's zones that overlap another of their own set.
    """

    sources: np.ndarray
    targets: np.ndarray
    crs: str
    pairs: ZonePairs
    source_ground: np.ndarray
    target_cells: np.ndarray
    overlapping_sources: np.ndarray
    overlapping_targets: np.ndarray

    @classmethod
    def of(cls, engine: Engine, source: ZoneFrame, target: ZoneFrame) -> Self:
        """Overlay two sets of zones.

        Parameters
        ----------
        engine : Engine
            Runs the work on tiles.
        source, target : ZoneFrame
            The zones, in any two CRSs.

        Returns
        -------
        Intersections
            What they share.

        Raises
        ------
        InputError
            If they share no ground at all.
        """
        lattice = Lattice.under(engine, source.polygons, target.polygons)
        crs = lattice.grid.crs
        source_zoning = lattice.lay(source.polygons)
        target_zoning = lattice.lay(target.polygons)
        pairs = lattice.shared(source_zoning, target_zoning)
        if not len(pairs.source):
            raise InputError(
                f"No zone of {target.table.source} lies on a zone of {source.table.source}. "
                "Check that they are of the same place, and their CRSs (--source-crs and "
                "--target-crs)."
            )

        targets = target_zoning.shapes
        source_ground = lattice.ground_of(source_zoning)
        tiling = pairs.ground.sum() > _LEAST_TILED * source_ground.sum()
        overlapping = lattice.overlapping(target_zoning, tiling=tiling)
        if overlapping.any():
            union = shapely.disjoint_subset_union_all(repair(targets[overlapping]))
            united = lattice.lay(gpd.GeoSeries(shapely.get_parts(union), crs=crs))
            more = lattice.shared(source_zoning, united)
            more = more._replace(target=more.target + len(targets))
            pairs = ZonePairs(*map(np.concatenate, zip(pairs, more, strict=True)))
            targets = np.concatenate([targets, united.shapes])
        return cls(
            sources=source_zoning.shapes,
            targets=targets,
            crs=crs,
            pairs=pairs,
            source_ground=source_ground,
            target_cells=lattice.cells_of(target_zoning),
            overlapping_sources=lattice.overlapping(source_zoning),
            overlapping_targets=overlapping,
        )

    @property
    def is_users(self) -> np.ndarray:
        """Mark the pairs whose target is one of the user's, and no part of a union."""
        return self.pairs.target < len(self.target_cells)

    def by_source(self, amounts: np.ndarray) -> np.ndarray:
        """Add up what the targets hold of each source, counting nothing twice.

        Parameters
        ----------
        amounts : numpy.ndarray
            An amount for each pair.

        Returns
        -------
        numpy.ndarray
            A sum for each source, in which a union stands for the targets that overlap.
        """
        counted = np.ones(len(self.targets), bool)
        counted[: len(self.target_cells)] = ~self.overlapping_targets
        return np.bincount(
            self.pairs.source, amounts * counted[self.pairs.target], len(self.sources)
        )

    @property
    def bare_ground(self) -> np.ndarray:
        """The ground of each source that no target covers."""
        bare = self.source_ground - self.by_source(self.pairs.ground)
        return np.where(bare > _COVERED_TO * self.source_ground, bare, 0)


@dataclass(frozen=True)
class Crosswalk:
    """The shares that carry figures from sources to targets.

    Attributes
    ----------
    intersections : Intersections
        The pairs.
    share : numpy.ndarray
        Each pair's share of its source's counts.
    outside : numpy.ndarray
        Each source's share that lies in no target.
    weight : numpy.ndarray
        What each pair's rate counts for in its target's mean.
    by_area : numpy.ndarray of bool
        Marks the sources that are spread by area.
    """

    intersections: Intersections
    share: np.ndarray
    outside: np.ndarray
    weight: np.ndarray
    by_area: np.ndarray

    @classmethod
    def of(cls, intersections: Intersections) -> Self:
        """Share every source by area.

        Parameters
        ----------
        intersections : Intersections
            The pairs.

        Returns
        -------
        Crosswalk
            Their shares.
        """
        ground = intersections.pairs.ground
        share, outside = _shares(intersections, ground, intersections.bare_ground)
        return cls(intersections, share, outside, ground, np.ones(len(outside), bool))

    def weighted(self, of_pairs: np.ndarray, of_sources: np.ndarray, by_area: np.ndarray) -> Self:
        """Let the counts follow weights instead.

        Parameters
        ----------
        of_pairs, of_sources : numpy.ndarray
            The weight on the ground of each pair, and on all the ground of each source.
        by_area : numpy.ndarray of bool
            The sources that are still to be shared by area. Those with no weight are too.

        Returns
        -------
        Crosswalk
            The new shares.
        """
        intersections = self.intersections
        source = intersections.pairs.source
        inside = intersections.by_source(of_pairs)
        bare = np.where(intersections.bare_ground > 0, (of_sources - inside).clip(0), 0)
        by_area = by_area | (inside + bare == 0)
        share, outside = _shares(intersections, of_pairs, bare)
        return replace(
            self,
            share=np.where(by_area[source], self.share, share),
            outside=np.where(by_area, self.outside, outside),
            weight=np.where(by_area[source], self.share * of_sources[source], of_pairs),
            by_area=by_area,
        )

    def summed(self, amounts: np.ndarray) -> np.ndarray:
        """Add up an amount over each target's pairs.

        Parameters
        ----------
        amounts : numpy.ndarray
            An amount for each pair.

        Returns
        -------
        numpy.ndarray
            A sum for each of the user's targets.
        """
        target_count = len(self.intersections.target_cells)
        return np.bincount(self.intersections.pairs.target, amounts, target_count)[:target_count]

    def table(self, source_ids: np.ndarray, target_ids: np.ndarray) -> pd.DataFrame:
        """Lay the shares out as the user gets them.

        Parameters
        ----------
        source_ids, target_ids : numpy.ndarray
            What to call each zone.

        Returns
        -------
        pandas.DataFrame
            The ``source``, ``target`` and ``share`` of each pair whose share is not zero.
        """
        pairs = self.intersections.pairs
        listed = self.intersections.is_users & (self.share > 0)
        columns = {
            "source": source_ids[pairs.source[listed]],
            "target": target_ids[pairs.target[listed]],
            "share": self.share[listed],
        }
        return pd.DataFrame(columns)


def _shares(
    intersections: Intersections, amounts: np.ndarray, bare: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Turn the amounts of pairs and of bare ground into shares that make 1 for each source.

    So targets that overlap by slivers share those, and count nobody twice.
    """
    whole = intersections.by_source(amounts) + bare
    has_any = whole > 0
    whole = np.where(has_any, whole, 1)
    return amounts / whole[intersections.pairs.source], np.where(has_any, bare / whole, 1)
