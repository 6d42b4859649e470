"""Finding the modes of a density, and its curvature at each."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import optimize, special

from gausszoo.errors import InferenceError
from gausszoo.inference.target import Target
from gausszoo.numerics import Array
from gausszoo.runtime import parallel, progress

Objective = Callable[[Array], tuple[float, Array]]

_MOST_MODES = 12
_NEGLIGIBLE = 25.0
"""Optima this many nats below the best are not examined."""
_MOST_CURVATURE_DIMENSIONS = 300


@dataclass
class Mode:
    """A local maximum.

    Attributes:
        root: root·rootᵀ is the covariance of the Laplace approximation, made positive where it is not.
            None above 300 dimensions.
        peaked: whether the density curves down in every direction, so that `root` can be believed.
        converged: whether the gradient vanishes.
        starts: how many searches ended here.
    """

    z: Array
    value: float
    root: Array
    peaked: bool
    converged: bool
    starts: int = 1

    @property
    def log_mass(self) -> float:
        """The Laplace estimate of the log of the density's integral around here."""
        return self.value + np.linalg.slogdet(self.root)[1] + len(self.z) / 2 * np.log(2 * np.pi)

    def whiten(self, z: Array) -> Array:
        return np.linalg.solve(self.root, (z - self.z).T).T


def default_restarts(target: Target) -> int:
    """Fewer for a density that is dear to evaluate."""
    return target.structure.cost.pick(32, 12, 4)


def find_modes(
    target: Target, rng: np.random.Generator, restarts: int | None = None, *, prior: bool = True, jacobian: bool = True
) -> list[Mode]:
    """The distinct optima that restarts reach, best first."""
    objective = partial(target.value_and_grad, prior=prior, jacobian=jacobian)
    target.warm_up(prior, jacobian)
    starts = _starts(target, rng, restarts or default_restarts(target), target.model.searched and restarts is None)
    scale = target.prior_frame[1]
    with progress("searching for modes", len(starts), "starts") as bar:

        def search(start: Array) -> tuple[float, Array, bool]:
            end = _climb(objective, start, scale)
            bar.update()
            return end

        ends = sorted(parallel(search, starts), key=lambda end: -end[0])
    if not np.isfinite(ends[0][0]):
        raise InferenceError("the gradient of the log density is not finite at any starting point")

    modes: list[Mode] = []
    for end in ends:
        _register(objective, scale, modes, *end)
    return sorted(modes, key=lambda mode: -mode.value)


def extend_modes(target: Target, modes: list[Mode], start: Array) -> bool:
    """Climb from one more point. If that finds a new optimum, add it to `modes` and return True."""
    count, scale = len(modes), target.prior_frame[1]
    _register(target.value_and_grad, scale, modes, *_climb(target.value_and_grad, start, scale))
    modes.sort(key=lambda mode: -mode.value)
    return len(modes) > count


def _register(objective: Objective, scale: Array, modes: list[Mode], value: float, z: Array, converged: bool) -> None:
    """Count the end of a search towards the mode that it reached, or add that mode."""
    best = max((mode.value for mode in modes), default=value)
    if not value > best - _NEGLIGIBLE:
        return
    same = next((mode for mode in modes if _same(objective, mode, z, value)), None)
    if same is None and (len(modes) < _MOST_MODES or value > best):
        small = len(z) <= _MOST_CURVATURE_DIMENSIONS
        found = _polish(objective, z, scale) if small else Mode(z, value, None, False, converged)
        same = next((mode for mode in modes if _same(objective, mode, found.z, found.value)), None)
        modes += [found] * (same is None)
    if same is not None:
        same.starts += 1


def shares(modes: list[Mode]) -> list[tuple[Mode, float]]:
    """The true peaks with the Laplace estimate of their share of the mass, largest first."""
    peaks = sorted((mode for mode in modes if mode.peaked and mode.converged), key=lambda mode: -mode.log_mass)
    return list(zip(peaks, special.softmax([mode.log_mass for mode in peaks]), strict=True)) if peaks else []


def _starts(target: Target, rng: np.random.Generator, count: int, searched: bool) -> Array:
    """The best of many prior draws, plain prior draws, and the model's hints completed by prior draws."""
    # A cheap density is scanned densely, above all in few dimensions, where a scan can find a needle.
    scan = min(0.03 / (target.cost.seconds + 4e-6), 8000) * (4 if target.dim <= 3 else 1)
    draws = 1 if searched else int(max(target.cost.pick(16, 16, 8) * count, scan))
    pool = target.evaluate(np.vstack([target.prior_frame[0], target.from_prior(rng, draws)]))
    usable = np.flatnonzero(np.isfinite(pool.log_density))
    if not len(usable):
        raise InferenceError(f"the log density is not finite at any of {draws} draws from the prior")
    best = usable[np.argsort(-pool.log_density[usable])][: (count + 1) // 2]
    starts = [] if searched else [pool.z[list(dict.fromkeys([*best, *rng.permutation(usable)]))[:count]]]
    for hint in target.model.hints():
        hinted = target.evaluate(target.hinted(hint, pool.z[rng.permutation(usable)[: target.cost.pick(32, 32, 8)]]))
        starts.append(hinted.z[np.argsort(-hinted.log_density)[: 1 + (count > 12 and not searched)]])
    return np.vstack(starts)


def _climb(objective: Objective, start: Array, scale: Array) -> tuple[float, Array, bool]:
    """L-BFGS in units of the prior's width."""
    first = objective(start)[0]
    if not np.isfinite(first):
        return -np.inf, start, False
    lowest = [first]

    def loss(w: Array) -> tuple[float, Array]:
        value, gradient = objective(start + scale * w)
        if not np.isfinite(value):  # a finite wall makes the line search step back, where infinity stops it
            return 10.0 + (first - lowest[0]), np.zeros(len(w))
        lowest[0] = min(lowest[0], value)
        return first - value, -scale * gradient

    heights: list[float] = []

    def levelled_off(intermediate_result: optimize.OptimizeResult) -> None:
        heights.append(intermediate_result.fun)
        if len(heights) > 6 and heights[-7] - heights[-1] < 1e-4:
            raise StopIteration

    options = {"maxcor": 30, "maxiter": 1000 + 10 * len(start), "ftol": 1e-11, "gtol": 1e-2}
    result = optimize.minimize(
        loss, np.zeros(len(start)), jac=True, method="L-BFGS-B", callback=levelled_off, options=options
    )
    return first - result.fun, start + scale * result.x, result.status != 1


def _polish(objective: Objective, z: Array, scale: Array) -> Mode:
    """Newton steps, with the Hessian from differences of the gradient, which need no further compilation.

    The second pass takes its differences along the axes that the first one found, so its step suits the
    posterior however much narrower than the prior that is. Later passes are for ridges that two cannot resolve.
    """
    (value, gradient), root, step = objective(z), np.diag(scale / 100), 0.05
    for widest in (300.0, 10.0, 100.0, 100.0, 10.0):
        slopes = np.array(
            parallel(lambda point: objective(point)[1], np.vstack([z + step * root.T, z - step * root.T]))
        )
        hessian = (slopes[len(z) :] - slopes[: len(z)]) @ root / (2 * step)
        curvatures, axes = np.linalg.eigh((hessian + hessian.T) / 2)
        root = root @ axes / np.sqrt(np.maximum(np.abs(curvatures), widest**-2))
        for _ in range(3):
            newton = root.T @ gradient
            proposal = z + root @ newton / max(1.0, np.linalg.norm(newton))
            trial = objective(proposal)
            if not trial[0] > value - 1e-9 or np.linalg.norm(newton) < 1e-7:
                break
            z, (value, gradient) = proposal, trial
        if widest == 10 and (np.linalg.norm(root.T @ gradient) < 0.01):
            break
    return Mode(z, value, root, bool(curvatures.min() > widest**-2), bool(np.linalg.norm(root.T @ gradient) < 0.1))


def _same(objective: Objective, mode: Mode, z: Array, value: float) -> bool:
    """Close to the mode in its own widths, or as high with no valley between, as on a plateau."""
    if mode.peaked and np.linalg.norm(mode.whiten(z)) < 0.3:
        return True
    return abs(mode.value - value) < 0.02 and objective((mode.z + z) / 2)[0] > value - 0.02
