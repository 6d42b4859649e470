"""gausszoo on the benchmark's problems."""

from collections.abc import Callable
from typing import Any

import numpy as np
import problems
from scipy.linalg import lapack

import gausszoo as gz
from gausszoo.inference.target import Target

_NAMES = {
    "se * periodic(period=1) + se": (
        "se_1.lengthscale",
        "periodic.lengthscale",
        "se_2.lengthscale",
        "se_1.sd",
        "se_2.sd",
        "noise.sd",
    ),
    "se": ("se.lengthscale", "se.sd", "noise.sd"),
}


def build(x: np.ndarray, y: np.ndarray, kernel: str = "se") -> gz.models.GP:
    priors = dict.fromkeys(_NAMES[kernel], f"LogNormal(0, {problems.PRIOR_SD})")
    return gz.models.GP(x, y, kernel, priors=priors | {"mean": 0})


def gradient(x: np.ndarray, y: np.ndarray) -> Callable[[], float]:
    target, z = Target(build(x, y)), np.zeros(x.shape[1] + 2)
    return lambda: target.value_and_grad(z, prior=False, jacobian=False)[0]


def limit(x: np.ndarray, y: np.ndarray) -> Callable[[], float]:
    matrix = np.asfortranarray(problems.covariance(np, "", x, np.ones(x.shape[1] + 2)))
    return lambda: lapack.dpotri(lapack.dpotrf(matrix, lower=True, clean=False)[0], lower=True, overwrite_c=True)[1]


def posterior(name: str, method: str, *settings: str) -> dict[str, Any]:
    kernel = next(iter(_NAMES)) if name == "airline" else "se"
    options = {key: int(value) for key, value in (setting.split("=") for setting in settings)}
    fit = gz.fit(build(*problems.load(name), kernel), method, **options)
    draws = np.log(np.column_stack([fit.draws()[variable] for variable in _NAMES[kernel]]))
    result = {"verdict": fit.verdict, "evidence": fit.log_evidence and fit.log_evidence[:2]}
    if fit.kind == "markov":  # measured like the peers' chains
        return result | {"chains": draws.reshape(fit.posterior.sizes["chain"], -1, draws.shape[1])}
    return result | {"ess": fit.ess, "mean": draws.mean(axis=0), "sd": draws.std(axis=0)}


if __name__ == "__main__":
    problems.main(
        gradient=lambda: problems.time_gradients(gradient),
        limit=lambda: problems.time_gradients(limit),
        posterior=posterior,
    )
