import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

os.environ["XDG_CACHE_HOME"] = str(Path(__file__).parents[1] / ".pytest_cache" / "compiled")
os.environ["MPLBACKEND"] = "agg"
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def series(rng):
    """Thirty noisy points of a smooth curve, unsorted."""
    x = rng.uniform(0, 10, 30)
    return x, 5 + np.sin(x) + 0.2 * rng.normal(size=30)
