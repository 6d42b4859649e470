"""Which figures a comparison gets."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from gausszoo.analysis.canvas import Panel, grid
from gausszoo.analysis.comparison import Comparison
from gausszoo.analysis.data_figures import check_panels, fit_panels
from gausszoo.analysis.posterior_figures import chain_panels, posterior_panels
from gausszoo.inference import Fit


def sections(comparison: Comparison) -> dict[str, list[Panel]]:
    """The panels of each section of the report. Nothing is drawn yet."""
    fits, reference, loo = comparison.fits, comparison.reference, comparison.loo
    best = fits[reference]
    terms = best.pointwise() if loo else None
    checks = check_panels(terms, loo, getattr(best.model, "has_inputs", True)) if loo and terms is not None else ()
    return {
        "fit": list(fit_panels(fits, reference)),
        "checks": list(checks),
        "posterior": list(posterior_panels(fits, reference)),
        "workings": [*chain_panels(fits, reference), *_training_panels(fits)],
    }


def _training_panels(fits: Mapping[str, Fit]) -> Iterator[Panel]:
    for name, run in fits.items():
        if len(trace := run.details.get("elbo", ())) > 8:
            yield Panel(f"Training of {name}", "The bound should have levelled off.", partial(_training, trace))


def _training(trace: list[float]) -> Figure:
    figure, (axes,) = grid(1, 1, 2.2)
    axes.plot(np.linspace(0, 100, len(trace) + 1)[1:], trace, marker=".")
    axes.set(xlabel="% of the steps", ylabel="evidence lower bound")
    return figure
