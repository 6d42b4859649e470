"""The Gaussian that maximises the ELBO, by natural gradients (Khan and Rue, 2023), for tens to hundreds of dimensions.

At the optimum the precision is the average of minus the Hessian, and the average gradient is zero. Each round takes the
gradient at 2D points, in opposite pairs along random orthogonal axes, and so measures a whole Hessian. A few rounds do
what takes Adam thousands of steps. Unlike the Laplace approximation it needs no mode, which a hierarchical model may
have far from its mass.
"""

from typing import NamedTuple

import numpy as np

from gausszoo.errors import InferenceError
from gausszoo.inference.modes import Mode
from gausszoo.inference.target import Target
from gausszoo.models.tracing import Structure
from gausszoo.numerics import Array
from gausszoo.runtime import parallel, progress

_DIMENSIONS = range(26, 601)


class Gaussian(NamedTuple):
    """`root`·`root`ᵀ is the covariance. `elbos` has the estimate of each round."""

    centre: Array
    root: Array
    elbos: list[float]
    converged: bool


def suits(structure: Structure) -> bool:
    return structure.dim in _DIMENSIONS and not structure.params and not structure.minibatch


def start_from(target: Target, modes: list[Mode]) -> Array:
    """The model's own suggestion, or the best peak, or else the centre of the prior."""
    if target.model.searched:
        return target.hinted(target.model.hints()[0], target.prior_frame[0][None])[0]
    return modes[0].z if modes[0].peaked else target.prior_frame[0]


def fit_gaussian(target: Target, start: Array, rng: np.random.Generator, rounds: int) -> Gaussian:
    d, hurried = target.dim, target.cost.pick(False, False, True)
    centre, root, rate = start, np.diag(1e-3 * target.prior_frame[1]), 1.0
    elbos: list[float] = []
    with progress("fitting a Gaussian", rounds, "rounds") as bar:
        while len(elbos) < rounds and rate > 0.15 and not (hurried and _level(elbos, d)):
            elbo, gradient, hessian = _measure(target, centre, root, rng)
            curvatures, directions = np.linalg.eigh(hessian)
            if not elbos:  # from a point, to no wider than the prior
                trials = [(0.0, np.maximum(np.abs(curvatures), 1e-6), shrink) for shrink in (0.8, 0.4, 0.2, 0.1)]
            else:
                rate *= 0.6 if len(elbos) > 2 and elbo < elbos[-1] + 0.005 * d else 1
                trials = [(r, np.maximum(1 + r * (curvatures - 1), 0.25), 1.0) for r in (rate, rate / 2, rate / 4)]
            candidates = []
            for length, precisions, shrink in trials:
                whitening = directions / np.sqrt(precisions)
                step = gradient @ whitening
                step *= length / max(1.0, np.linalg.norm(step) / np.sqrt(d))
                candidates.append((centre + root @ whitening @ step, shrink * root @ whitening))
            centre, root = _best(target, candidates, rng)
            elbos.append(elbo)
            bar.update()
    return Gaussian(centre, root, elbos, _level(elbos, d))


def _level(elbos: list[float], dim: int) -> bool:
    """Whether the last round but one gained little. The last, which is not measured, gains less."""
    return len(elbos) > 2 and abs(elbos[-1] - elbos[-2]) < max(1.0, 0.05 * dim)


def _measure(target: Target, centre: Array, root: Array, rng: np.random.Generator) -> tuple[float, Array, Array]:
    """The ELBO, and the averages of the gradient and of minus the Hessian in whitened coordinates."""
    d, axes = target.dim, np.linalg.qr(rng.normal(size=root.shape))[0]
    for radius in np.sqrt(d) * np.array([1, 0.5, 0.1]):
        offsets = radius * axes @ root.T
        results = parallel(target.value_and_grad, centre + np.vstack([offsets, -offsets]))
        values, gradients = map(np.array, zip(*results, strict=True))
        if np.isfinite(values).all():
            white = gradients @ root
            hessian = axes.T @ (white[d:] - white[:d]) / (2 * radius)
            entropy = np.linalg.slogdet(root)[1] + d / 2 * np.log(2 * np.pi * np.e)
            return float(values.mean() + entropy), white.mean(axis=0), (hessian + hessian.T) / 2
    raise InferenceError("the gradient of the log density is not finite near the best point found")


def _best(target: Target, candidates: list[tuple[Array, Array]], rng: np.random.Generator) -> tuple[Array, Array]:
    """The Gaussian with the highest ELBO on a few shared draws."""
    noise = rng.normal(size=(8, target.dim))
    noise = np.vstack([noise, -noise]) * np.sqrt(1 / np.mean(noise**2))
    heights = target.evaluate(np.vstack([centre + noise @ root.T for centre, root in candidates])).log_density
    entropies = [np.linalg.slogdet(root)[1] for _, root in candidates]
    return candidates[int(np.argmax(heights.reshape(len(candidates), -1).mean(axis=1) + entropies))]
