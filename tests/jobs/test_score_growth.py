import numpy as np
import pytest
import rasterio
import rioxarray
from rasterio.transform import from_origin
from sklearn import metrics

from dwellgrid.errors import InputError
from dwellgrid.jobs.score_growth import score_growth
from tests.growth.city import write


@pytest.fixture
def volumes():
    """Synthetic start, observed and simulated volumes, two tiles wide."""
    start, real, made = np.random.default_rng(0).exponential(8000, (3, 5, 600)).round()
    return start, start + real, start + made


def written(folder, maps):
    return [write(folder / f"{number}.tif", values) for number, values in enumerate(maps)]


def test_volumes_are_scored_as_volume_land_and_height(tmp_path, volumes):
    start, real, made = volumes
    chance = np.random.default_rng(1).random(start.shape).round(2) / 2 + (real >= 1e4) / 4
    *paths, likelihood = written(tmp_path, [*volumes, chance])
    ours = score_growth(*paths, likelihood=likelihood, urban_from_m3=1e4).measures
    was, is_real, is_made = (values >= 1e4 for values in volumes)
    either = is_real | is_made
    assert [
        ours[name]
        for name in ("figure_of_merit", "figure_of_merit_of_land", "kappa", "height_rmse_m", "auc")
    ] == pytest.approx(
        [
            (np.minimum(real, made) - start).sum() / (np.maximum(real, made) - start).sum(),
            metrics.jaccard_score(is_real[~was], is_made[~was]),
            metrics.cohen_kappa_score(is_real.ravel(), is_made.ravel()),
            metrics.root_mean_squared_error(real[either], made[either]) / 1e4,
            metrics.roc_auc_score(is_real[~was], chance[~was].round(4)),
        ]
    )


def test_a_perfect_map_of_urban_land_scores_one_also_as_an_xarray(tmp_path, volumes):
    start, real = written(tmp_path, [values >= 1e4 for values in volumes[:2]])
    score = score_growth(start, real, rioxarray.open_rasterio(real))
    assert list(score.measures.values()) == [1, 1, 1, 0, 0]
    assert "figure_of_merit" in str(score)


def test_maps_of_two_kinds_are_refused(tmp_path, volumes):
    with pytest.raises(InputError, match=r"2\.tif is 0/1"):
        score_growth(*written(tmp_path, [*volumes[:2], volumes[2] > 1e4]))


def test_a_map_on_other_cells_is_refused(tmp_path, volumes):
    shifted = write(
        tmp_path / "shifted.tif", volumes[2], transform=from_origin(500_050, 5_000_000, 100, 100)
    )
    with pytest.raises(InputError, match=r"shifted\.tif is not on the cells"):
        score_growth(*written(tmp_path, volumes[:2]), shifted)


@pytest.mark.parametrize(
    "recoded",
    [
        lambda m3: 1 + (m3 >= 1e4),
        lambda m3: 255 * (m3 >= 1e4),
        lambda m3: np.select([m3 >= 2e4, m3 >= 1e4], [11100, 12220], 21000),
        lambda m3: m3 / 3000,
        lambda m3: (m3 / 200).round(),
    ],
    ids=["1 and 2", "0 and 255", "land use", "heights", "people"],
)
def test_codes_heights_and_people_are_not_scored_as_volumes(tmp_path, volumes, recoded):
    with pytest.raises(InputError, match="0 and 1"):
        score_growth(*written(tmp_path, [recoded(values) for values in volumes]))


def test_a_files_units_decide_what_its_values_cannot(tmp_path, volumes):
    paths = written(tmp_path, [values / 1000 for values in volumes])
    for units in ("m3 per cell", "people per cell"):
        for path in paths:
            with rasterio.open(path, "r+") as file:
                file.update_tags(units=units)
        if units.startswith("m3"):
            assert "height_rmse_m" in score_growth(*paths).measures
    with pytest.raises(InputError, match="holds people"):
        score_growth(*paths)


@pytest.mark.parametrize(
    "codes", [[0, 11100, 12100, 21000], [1000, 2000, 3000, 5000], [0, 1985, 2000, 2015]]
)
def test_a_legend_of_large_codes_is_not_scored_as_volume(tmp_path, codes):
    rng = np.random.default_rng(0)
    maps = written(tmp_path, rng.choice(codes, (3, 30, 30)))
    with pytest.raises(InputError, match="class codes"):
        score_growth(*maps)


def test_a_start_of_urban_land_is_not_scored_beside_volumes_unless_it_is_empty(tmp_path, volumes):
    start, real, made = volumes
    with pytest.raises(InputError, match="three maps of one kind"):
        score_growth(*written(tmp_path, [(start > 8000).astype(float), real, made]))
    measures = score_growth(*written(tmp_path, [0 * start, real, real])).measures
    assert measures["figure_of_merit"] == 1
