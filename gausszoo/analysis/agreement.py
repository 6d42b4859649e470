"""How far one fit lies from another, and whether chance explains it."""

import numpy as np
import xarray as xr
from scipy import stats

from gausszoo.analysis.scalars import scalars, varying, wants_log
from gausszoo.inference import Fit

MEASURES = ("mean_error", "sd_ratio", "distance", "mean_chance", "sd_chance")
_SIGMAS = 4.5
"""Wide, since many variables are tested at once."""


def measure(fit: Fit, reference: Fit) -> xr.Dataset:
    """For each variable, on the log scale where it is positive and skewed:

    `mean_error` in the reference's sds, `sd_ratio`, the Kolmogorov-Smirnov `distance`, and the Monte Carlo
    errors of the first (`mean_chance`) and of the log of the second (`sd_chance`).
    """
    ours, theirs = scalars(fit), scalars(reference)
    chance = np.sqrt(1 / (fit.ess or np.inf) + 1 / (reference.ess or np.inf))
    rows = {}
    for label in (label for label in varying(theirs) if label in ours):
        a, b = ours[label].ravel(), theirs[label].ravel()
        if wants_log([b, a]):
            a, b, label = np.log(a), np.log(b), f"log {label}"
        a, b = (a - b.mean()) / b.std(), (b - b.mean()) / b.std()
        spread = (np.nan, np.nan) if fit.kind == "point" else (a.std(), stats.ks_2samp(a, b, method="asymp")[0])
        rows[label] = (a.mean(), *spread, chance, chance * np.sqrt(np.mean(b**4) - 1) / 2)
    table = np.reshape(list(rows.values()), (len(rows), len(MEASURES)))
    return xr.Dataset({name: ("variable", table[:, i]) for i, name in enumerate(MEASURES)}, {"variable": list(rows)})


def differences(fit: Fit, reference: Fit, measures: xr.Dataset) -> list[tuple[bool, str]]:
    """The differences that matter and are no chance, each with whether it is gross."""
    found = []
    if fit.kind != "point" and measures.sizes["variable"]:
        shift = np.abs(measures["mean_error"].to_numpy())
        stretch = np.abs(np.log(np.maximum(measures["sd_ratio"].to_numpy(), 1e-300)))
        for size, chance, name, text in (
            (shift, "mean_chance", "mean_error", "the mean of {} differs by {:.2f} sds"),
            (stretch, "sd_chance", "sd_ratio", "the sd of {} differs by a factor of {:.2f}"),
        ):
            real = np.where(size > _SIGMAS * measures[chance].to_numpy(), size, 0.0)
            worst = int(real.argmax())
            if real[worst] > 0.2:
                value = shift[worst] if name == "mean_error" else np.exp(stretch[worst])
                found.append((bool(real[worst] > 0.5), text.format(measures["variable"].item(worst), value)))
    ours, theirs = fit.log_evidence, reference.log_evidence
    if ours and theirs:
        gap = ours.value - theirs.value
        allowed = max(0.1, _SIGMAS * np.hypot(ours.error, theirs.error))
        if (gap > allowed and theirs.kind != "lower bound") or (-gap > allowed and ours.kind != "lower bound"):
            found.append((abs(gap) > 1, f"the log evidence differs by {abs(gap):.2f}"))
    return found
