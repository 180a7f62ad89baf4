"""Draw the README's picture, docs/tokyo.png: `python -m benchmarks.picture`."""

from pathlib import Path
from tempfile import TemporaryDirectory

import geopandas as gpd
import matplotlib.pyplot as plt
from PIL import Image

import dwellgrid
from benchmarks.measure import CASES

PICTURE = Path(__file__).parents[1] / "docs" / "tokyo.png"
CREDIT = "Census: Statistics Bureau of Japan, e-Stat. Buildings: MLIT Project PLATEAU, CC BY 4.0."


def draw() -> None:
    figure, (given, made) = plt.subplots(1, 2, figsize=(11, 5.4), layout="constrained")
    with TemporaryDirectory() as out:
        result = dwellgrid.map_population(CASES / "tokyo" / "towns.toml", out=out, report=False)
        result.plot(ax=made)
        towns = gpd.read_file(CASES / "tokyo" / "towns.gpkg").to_crs(result.population.rio.crs)
    legend = made.images[0].colorbar
    density = towns.population / towns.area * 1e6
    towns.plot(ax=given, color=legend.cmap(legend.norm(density)), edgecolor="white", linewidth=0.15)
    given.set(xlim=made.get_xlim(), ylim=made.get_ylim())
    given.set_axis_off()
    given.set_title(f"Tokyo's census of 2015, in {len(towns)} zones", loc="left")
    made.set_title("The same people, on cells of 100 m", loc="left")
    figure.supxlabel(CREDIT, x=0.01, ha="left", fontsize=8, color="#5a6373")
    figure.savefig(PICTURE, dpi=130)
    Image.open(PICTURE).convert("RGB").quantize(200, Image.Quantize.MAXCOVERAGE).save(
        PICTURE, optimize=True
    )


if __name__ == "__main__":
    draw()
