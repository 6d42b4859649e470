"""The problems that every contender solves, and how a contender reports. Needs NumPy and pandas only.

Each is a zero-mean GP of standardised data with N(0, 3²) priors on its log hyperparameters:

    airline   se × periodic(1 year) + se + noise    log of (ℓ₁, ℓ_periodic, ℓ₂, sd₁, sd₂, noise sd)
    others    SE-ARD + noise                        log of (ℓ for each input, sd, noise sd)
"""

import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

PRIOR_SD = 3.0
SIZES = (100, 500, 2000)


def load(name: str) -> tuple[np.ndarray, np.ndarray]:
    """(N, D) inputs and (N,) targets. A number names that many simulated rows of four inputs."""
    if name.isdigit():
        rng = np.random.default_rng(0)
        x = rng.normal(size=(int(name), 4))
        y = np.sin(2 * x[:, 0]) + x[:, 1] * np.cos(x[:, 2]) + 0.3 * x[:, 3] + rng.normal(0, 0.3, len(x))
    elif name == "airline":
        table = pd.read_csv(Path(os.environ["BENCHMARK_DATA"]) / "timeseries/01-airline.csv")[:100]
        x, y = (table[["x"]] - table["x"].mean()).to_numpy(), table["y"].to_numpy()
    else:
        table = pd.read_csv(Path(os.environ["BENCHMARK_DATA"]) / f"regression/{name}.csv")
        x, y = ((table - table.mean()) / table.std()).to_numpy()[:, :-1], table.to_numpy()[:, -1]
    return x, (y - y.mean()) / y.std()


def dimension(name: str, x: np.ndarray) -> int:
    return 6 if name == "airline" else x.shape[1] + 2


def covariance(xp: Any, name: str, x: np.ndarray, theta: Any) -> Any:
    """The covariance of y from the hyperparameters, in the array library `xp`."""
    if name == "airline":
        lag = x - x.T
        seasonal = xp.exp(-0.5 * lag**2 / theta[0] ** 2 - 2 * np.sin(np.pi * lag) ** 2 / theta[1] ** 2)
        signal = theta[3] ** 2 * seasonal + theta[4] ** 2 * xp.exp(-0.5 * lag**2 / theta[2] ** 2)
    else:
        distance = sum((x[:, [d]] - x[:, d]) ** 2 / theta[d] ** 2 for d in range(x.shape[1]))
        signal = theta[-2] ** 2 * xp.exp(-0.5 * distance)
    return signal + theta[-1] ** 2 * np.eye(len(x))


def time_gradients(build: Callable[[np.ndarray, np.ndarray], Callable[[], float]]) -> dict[str, Any]:
    """Milliseconds at each size: the lower decile, with one BLAS thread or all, whichever is faster.

    `build` returns a function that computes the log likelihood and its gradient with all hyperparameters 1.
    """
    result: dict[str, Any] = {"ms": {}, "value": {}}
    for size in SIZES:
        call, deciles = build(*load(str(size))), []
        result["value"][size] = float(call())
        for threads in (1, None):
            with threadpool_limits(threads, user_api="blas"):
                times: list[float] = []
                while sum(times) < 0.7 or len(times) < 3:
                    began = time.perf_counter()
                    call()
                    times.append(time.perf_counter() - began)
            deciles.append(np.quantile(times, 0.1))
        result["ms"][size] = 1e3 * min(deciles)
    return result


def main(**tasks: Callable[..., dict[str, Any]]) -> None:
    """Run the task that the command line names: OUTPUT TASK ARGUMENT..."""
    output, task, *arguments = sys.argv[1:]
    result = tasks[task](*arguments)
    Path(output).write_text(json.dumps(result, default=lambda array: np.asarray(array).tolist()))
