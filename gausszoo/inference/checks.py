"""Checks that several methods share."""

import numpy as np

from gausszoo.inference.method import Problem, graded
from gausszoo.inference.modes import Mode, extend_modes, shares
from gausszoo.inference.target import Points, Target


def enough_draws(ess: float, next_step: str) -> list[Problem]:
    """400 effective draws fix a mean to 0.05 posterior sds."""
    message = f"The draws are worth only {ess:.0f} independent ones, and reliable intervals need 400."
    return graded(ess, 400, 100, message, next_step)


def covers_modes(target: Target, modes: list[Mode], points: Points, next_step: str) -> list[Problem]:
    """Whether the draws visit every peak that an independent search found to matter."""
    if modes and points.log_density.max() > modes[0].value + 1:  # the draws know a peak that the search missed
        extend_modes(target, modes, points.z[points.log_density.argmax()])
    peaks = shares(modes)
    if len(peaks) < 2:
        return []
    heights = [mode.value - 0.5 * np.sum(mode.whiten(points.z) ** 2, axis=1) for mode, _ in peaks]
    visited = np.bincount(np.argmax(heights, axis=0), minlength=len(peaks)) / len(points.z)
    missed = sum(share for (_, share), seen in zip(peaks, visited, strict=True) if seen < share / 10)
    message = f"The posterior has several peaks, and the draws miss about {missed:.0%} of its mass."
    return graded(missed, 0.02, 0.2, message, next_step)
