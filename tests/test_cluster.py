import os
import signal
import threading

import numpy as np
import pytest

import dwellgrid
from dwellgrid.errors import RecipeError
from tests import made

distributed = pytest.importorskip("distributed")


def kill_a_worker_once_it_is_busy(client, out, killed):
    pid = next(iter(client.run(os.getpid).values()))
    while not killed.wait(0.01):
        if len(list(out.glob(".cache/*/[0-9]*"))) > 8:
            os.kill(pid, signal.SIGKILL)
            killed.set()


def test_a_cluster_gives_the_same_raster_as_threads_even_when_a_worker_is_killed(tmp_path):
    recipe = made.town(tmp_path, zones=64) | {
        "years": [2020, 2025],
        "totals": [{"year": 2025, "count": 5000}],
    }
    recipe["layers"] |= {"near": {"focal": "built", "window": 7}, "far": {"distance": "built"}}
    options = {"report": False, "tile_size": 10}
    dwellgrid.map_population(recipe, out=tmp_path / "threads", **options)
    settings = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with distributed.LocalCluster(**settings) as cluster, distributed.Client(cluster) as client:
        killed = threading.Event()
        killer = threading.Thread(
            target=kill_a_worker_once_it_is_busy, args=(client, tmp_path / "cluster", killed)
        )
        killer.start()
        try:
            dwellgrid.map_population(
                recipe, out=tmp_path / "cluster", scheduler=cluster.scheduler_address, **options
            )
            assert killed.is_set()
        finally:
            killed.set()
            killer.join()
    for name in ("population_2020.tif", "population_2025.tif"):
        np.testing.assert_array_equal(
            made.read(tmp_path / "cluster" / name), made.read(tmp_path / "threads" / name)
        )


def test_an_address_that_is_no_schedulers_is_a_clear_error(tmp_path):
    with pytest.raises(RecipeError, match="No Dask scheduler"):
        dwellgrid.map_population(
            made.town(tmp_path), out=tmp_path / "out", scheduler="nonsense://127.0.0.1:1"
        )
