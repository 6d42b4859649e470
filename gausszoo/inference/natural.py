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
    d, width = target.dim, target.prior_frame[1]
    centre, root, rate = start, np.diag(1e-3 * width), 1.0
    elbos: list[float] = []
    with progress("fitting a Gaussian", rounds * 2 * d, "gradients") as bar:

        def measure(z: Array) -> tuple[float, Array]:
            bar.update()
            return target.value_and_grad(z)

        for i in range(rounds):
            axes = np.linalg.qr(rng.normal(size=(d, d)))[0]
            offsets = np.sqrt(d) * axes @ root.T
            values, gradients = map(
                np.array, zip(*parallel(measure, centre + np.vstack([offsets, -offsets])), strict=True)
            )
            if not np.isfinite(values).all():
                if i == 0:
                    raise InferenceError("the gradient of the log density is not finite near the starting point")
                root = root / 2
                continue
            elbos.append(float(values.mean() + np.linalg.slogdet(root)[1] + d / 2 * np.log(2 * np.pi * np.e)))
            white = gradients @ root
            hessian = axes.T @ (white[d:] - white[:d]) / (2 * np.sqrt(d))
            curvatures, directions = np.linalg.eigh((hessian + hessian.T) / 2)
            if i == 0:  # from a point: no wider than the prior
                curvatures = np.maximum(np.abs(curvatures), 1e-6)
            else:
                rate = max(0.7 if i < 3 else 2 / (i + 1), 0.15)
                curvatures = np.maximum(1 + rate * (curvatures - 1), 0.6)
            whitening = directions / np.sqrt(curvatures)
            step = rate * white.mean(axis=0) @ whitening
            root = root @ whitening
            # A start's curvature is least reliable, and erring narrow is the safer side.
            centre, root = centre + root @ step / max(1.0, np.linalg.norm(step) / 4), root * (0.7 if i == 0 else 1)
            if i > 3 and abs(elbos[-1] - elbos[-3]) < 0.3 and np.linalg.norm(step) < 0.2:
                break
    return Gaussian(centre, root, elbos, len(elbos) > 2 and elbos[-1] - elbos[-2] < max(1.0, 0.03 * d))
