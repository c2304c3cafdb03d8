import json
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import settings
from scipy import stats
from threadpoolctl import threadpool_limits

import r_bridge

SHARED = Path(__file__).resolve().parents[2] / "shared"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    """The matrices here are small, and threads only get in each other's way."""
    with threadpool_limits(1):
        yield


def shared(folder, name):
    if not (path := SHARED / folder / name).exists():
        pytest.skip(f"{name} is not distributed with the project, and is not here")
    return path


@pytest.fixture
def reference():
    return lambda name: json.loads(shared("reference", name).read_text())


@pytest.fixture
def shared_table():
    return lambda name: pd.read_csv(shared("data", name))


@pytest.fixture
def sachs(shared_table):
    return np.log(shared_table("sachs_cd3cd28.csv"))


@pytest.fixture
def assert_rate():
    def check(hits, rate):
        low, high = stats.binom.interval(0.999, len(hits), rate)
        assert low <= sum(hits) <= high, f"{sum(hits)} of {len(hits)}; expected {low:g} to {high:g}"

    return check


@pytest.fixture
def table():
    """A binary treatment with effect 2, an instrument z, and two confounders."""
    rng = np.random.default_rng(0)
    z, x, u, noise = rng.normal(size=(4, 600))
    group = rng.choice(["north", "south", "east"], 600)
    w = (1.5 * z + x + u + (group == "east") > 0).astype(int)
    y = 2 * w + x + u + 2 * (group == "south") + noise
    return pd.DataFrame({"z": z, "x": x, "group": group, "w": w, "y": y})


@pytest.fixture
def ctrl_c():
    """Handle Ctrl-C as polars does, so that it does not end a blocking read."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.siginterrupt(signal.SIGINT, False)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.fixture(scope="session")
def from_cran():
    """Skip where ivtools or pcalg is absent. Without R itself, the test fails."""

    def require(package):
        r_bridge.call("nothing", {})
        try:
            r_bridge.call("nothing", {}, packages=[package])
        except r_bridge.RUnavailable:
            pytest.skip(f"the R package {package} is not installed")

    return require
