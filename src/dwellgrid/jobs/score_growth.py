"""Score a simulated city against the observed one."""

import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dwellgrid.evaluate.growth_maps import measure_growth_maps
from dwellgrid.sources.sources import Sources
from dwellgrid.tiles import Engine


@dataclass(frozen=True)
class GrowthScore:
    """How well a simulated city matches the observed one, as `score_growth` gives it.

    Read the figure of merit first, since it judges only the growth. The measures of urban land also
    count all the cells that never changed, so they flatter any simulation.

    Attributes
    ----------
    measures : dict of str to float or None
        The measures by name. One that cannot be taken, such as kappa with no urban land, is None.

        ``figure_of_merit``
            The growth that both maps have, over the growth that either has: from 0 to a perfect 1.
            It is of cells for 0/1 maps, and of volume for volumes.
        ``overall_accuracy``, ``kappa``
            The share of cells that are rightly urban or open, and that agreement beyond chance.
        ``quantity_disagreement``, ``allocation_disagreement``
            The shares of cells that are wrong for too much or too little urban land, and for having
            it in the wrong place. They add up to one less the overall accuracy.
        ``figure_of_merit_of_land``
            For volumes, the figure of merit of the cells that turned urban.
        ``height_r2``, ``height_rmse_m``, ``height_mae_m``
            For volumes, the errors of height in the cells that either map has as urban. Height is a
            cell's volume over its whole area.
        ``auc``
            With a likelihood, the chance that it ranks a cell that turned urban above one that
            stayed open. A guess scores 0.5.

    Examples
    --------
    A city in which nothing is built after 2000 gets none of the growth right:

    >>> import dwellgrid
    >>> score = dwellgrid.score_growth("volume_2000.tif", "volume_2020.tif", "volume_2000.tif")
    >>> score.measures["figure_of_merit"]
    0.0

    Yet it has most cells right:

    >>> score.measures["overall_accuracy"] > 0.9
    True
    """

    measures: dict[str, float | None]

    def __str__(self) -> str:
        lines = []
        for name, value in self.measures.items():
            text = "not measured" if value is None else f"{value:.4f}"
            lines.append(f"{name:<28}{text}")
        return "\n".join(lines)


def score_growth(
    start: Any,
    observed: Any,
    simulated: Any,
    *,
    likelihood: Any = None,
    urban_from_m3: float | None = None,
    workers: int | None = None,
) -> GrowthScore:
    """Compare simulated with observed growth.

    To test a simulation, start it in a past year and grow it to a year whose city is known. Then
    give all three maps here. They may come from `dwellgrid.grow` or from any other model.

    The maps are all urban land as 0 and 1, or all built volume in cubic metres a cell, from which
    height is scored too. Class codes, heights and people are refused. Nothing is resampled, since
    that would blur change into cells that had none.

    Parameters
    ----------
    start : str, pathlib.Path or xarray.DataArray
        The raster of the city in the base year. The others must lie on its cells.
    observed : str, pathlib.Path or xarray.DataArray
        The real city of a later year.
    simulated : str, pathlib.Path or xarray.DataArray
        The grown city of that year.
    likelihood : str, pathlib.Path or xarray.DataArray, optional
        Each cell's chance of turning urban, from 0 to 1, such as a ``likelihood_*.tif`` of `grow`.
        Its AUC is taken over the land that was open at the start.
    urban_from_m3 : float, optional
        The volume from which a cell is urban; by default any above zero. It is only for volumes.
    workers : int, optional
        The number of threads; by default one a core.

    Returns
    -------
    GrowthScore
        The figure of merit, overall accuracy, kappa, and quantity and allocation disagreement. For
        volumes it adds the figure of merit of new urban land, and R2, RMSE and MAE of height.

    Raises
    ------
    DwellgridError
        If a raster cannot be read, lies on other cells, or holds something else.

    Examples
    --------
    In the folder that `dwellgrid.demo` writes, let the city of 2010 stand for a simulation of 2020
    that grew too slowly:

    >>> import dwellgrid
    >>> score = dwellgrid.score_growth(
    ...     start="volume_2000.tif",
    ...     observed="volume_2020.tif",
    ...     simulated="volume_2010.tif",
    ...     urban_from_m3=4000,
    ... )
    >>> print(score)
    figure_of_merit             0.4496
    overall_accuracy            0.9818
    kappa                       0.8797
    quantity_disagreement       0.0182
    allocation_disagreement     0.0000
    figure_of_merit_of_land     0.4673
    height_r2                   0.9694
    height_rmse_m               0.7024
    height_mae_m                0.6009

    It has under half of the growth. All its disagreement is of quantity: it built too little, but
    nothing in the wrong place.
    """
    rasters = {"start": start, "observed": observed, "simulated": simulated}
    if likelihood is not None:
        rasters["likelihood"] = likelihood
    with tempfile.TemporaryDirectory() as folder, Engine.start(workers) as engine:
        sources = Sources(Path(folder))
        paths = {name: sources.unfetched(raster, name) for name, raster in rasters.items()}
        measures = measure_growth_maps(engine, **paths, urban_from_m3=urban_from_m3 or 0.0)
    return GrowthScore(measures)
