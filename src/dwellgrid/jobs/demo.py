"""The whole story on a synthetic region: its past, its present and two futures."""

from dataclasses import dataclass
from pathlib import Path

from dwellgrid.jobs.grow import grow
from dwellgrid.jobs.map import map_population
from dwellgrid.jobs.results import GrowResult, MapResult
from dwellgrid.write.demo import write_inputs


@dataclass(frozen=True)
class DemoResult:
    """The folder that `demo` wrote, and its two runs. Printing it gives an account of both.

    Attributes
    ----------
    folder : pathlib.Path
        The absolute path of the folder that holds the inputs and ``recipe.toml``.
    past : MapResult
        The maps of the census years, which are in ``out``.
    future : GrowResult
        The maps of the two scenarios, which are in ``out/future``.

    Examples
    --------
    >>> import dwellgrid
    >>> result = dwellgrid.demo("tour")
    >>> result.past.population.year.values.tolist()
    [2000, 2010, 2020]
    >>> sorted(result.future.population.scenario.values.tolist())
    ['boom', 'steady']
    """

    folder: Path
    past: MapResult
    future: GrowResult

    def __str__(self) -> str:
        return (
            f"A synthetic region, with its recipe, is in {self.folder}\n\n"
            f"Past and present (dwellgrid map)\n{self.past}\n\n"
            f"Two futures (dwellgrid grow)\n{self.future}"
        )


def demo(folder: str | Path = "dwellgrid-demo", *, workers: int | None = None) -> DemoResult:
    """Generate a small synthetic region with known truth, write its inputs and recipe, and run it.

    This is the quickest way to see everything work, and it needs no data and no network. It maps
    the region's census years with `map_population`, and then two futures with `grow`. The folder's
    ``README.txt`` lists the inputs, and its ``recipe.toml`` is one to copy for your own.

    Parameters
    ----------
    folder : str or pathlib.Path, default "dwellgrid-demo"
        Where to write. A file that is not the demo's own, or that has been edited, is never
        replaced.
    workers : int, optional
        The number of threads; by default one a core.

    Returns
    -------
    DemoResult
        The folder, and the results of the two runs.

    Examples
    --------
    >>> import dwellgrid
    >>> result = dwellgrid.demo("tour")

    Nobody is lost, so the map of 2020 adds up to that year's census:

    >>> people = result.past.population.sel(year=2020)
    >>> round(float(people.sum()), -3)
    798000.0
    """
    folder = Path(folder).absolute()
    write_inputs(folder)
    recipe = folder / "recipe.toml"
    past = map_population(recipe, workers=workers)
    future = grow(recipe, out=folder / "out" / "future", workers=workers)
    return DemoResult(folder, past, future)
