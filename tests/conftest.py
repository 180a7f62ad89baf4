import os
import uuid
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.served import serving

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=30,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _no_real_hosts(tmp_path_factory):
    """No test can reach an https host or the user's cache, not even from a shared fixture."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DWELLGRID_MIRROR", str(tmp_path_factory.mktemp("empty_mirror")))
        patch.setenv("DWELLGRID_CACHE", str(tmp_path_factory.mktemp("downloads")))
        yield


@pytest.fixture(autouse=True)
def _own_cache(_no_real_hosts, monkeypatch):
    """Servers on loopback reuse their ports, so no test may meet another's downloads."""
    monkeypatch.setenv("DWELLGRID_CACHE", f"{os.environ['DWELLGRID_CACHE']}/{uuid.uuid4().hex}")


@pytest.fixture(scope="session")
def cases():
    folder = Path(__file__).parents[2] / "shared" / "cases"
    if not folder.is_dir():
        pytest.skip("the real cases are not beside the checkout")
    return folder


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """An empty mirror on loopback, whose failures are retried without waiting."""
    (tmp_path / "mirror").mkdir()
    with serving(tmp_path / "mirror") as server:
        monkeypatch.setenv("DWELLGRID_MIRROR", server.url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr("dwellgrid.sources.request.FIRST_WAIT_S", 0)
        yield server


@pytest.fixture
def samples(monkeypatch):
    """A mirror of a few real files."""
    folder = Path(__file__).parents[2] / "shared" / "samples"
    if not folder.is_dir():
        pytest.skip("the real samples are not beside the checkout")
    monkeypatch.setenv("DWELLGRID_MIRROR", str(folder))
    return folder
