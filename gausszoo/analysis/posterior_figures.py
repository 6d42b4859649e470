"""ArviZ's figures of draws. Each is offered only for the kinds of draws for which it means something."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import arviz_plots as azp
import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from gausszoo.analysis.canvas import COLOURS, WIDTH, Panel, plain
from gausszoo.analysis.scalars import scalars, varying, wants_log
from gausszoo.inference import Fit
from gausszoo.inference.result import variable_name
from gausszoo.numerics import Array

_MOST_SHOWN = 12


class Shown:
    """The variables that figures show, and their scales, which the reference decides for all fits."""

    def __init__(self, fits: Mapping[str, Fit], reference: Fit) -> None:
        values = [scalars(run) for run in (reference, *fits.values())]
        labels = [label for label in varying(values[0]) if all(label in other for other in values)]
        self.hidden = max(len(labels) - _MOST_SHOWN, 0)
        # One entry of every variable comes before a second entry of any.
        stems = [label.split("[")[0] for label in labels]
        order = sorted(range(len(labels)), key=lambda i: i - stems.index(stems[i]))[:_MOST_SHOWN]
        self.log = {labels[i]: wants_log(other[labels[i]] for other in values) for i in sorted(order)}

    def values(self, fit: Fit, most: int = _MOST_SHOWN) -> dict[str, Array]:
        found, shown = scalars(fit), dict[str, Array]()
        for label, log in list(self.log.items())[:most]:
            name = variable_name(plain(f"log₁₀ {label}" if log else label))
            shown[name + " " * len(shown) * (name in shown)] = np.log10(found[label]) if log else found[label]
        return shown

    def tree(self, fit: Fit, most: int = _MOST_SHOWN, **groups: Mapping[str, Array]) -> xr.DataTree:
        chains, draws = (np.arange(fit.posterior.sizes[axis]) for axis in ("chain", "draw"))
        return xr.DataTree.from_dict(
            {
                name: xr.Dataset(
                    {k: (("chain", "draw"), v) for k, v in arrays.items()}, {"chain": chains, "draw": draws}
                )
                for name, arrays in {"posterior": self.values(fit, most), **groups}.items()
            }
        )


def posterior_panels(fits: Mapping[str, Fit], reference: str) -> Iterator[Panel]:
    best = fits[reference]
    shown = Shown(fits, best)
    if not shown.log:
        return
    more = f" {shown.hidden} more variables are not shown." if shown.hidden else ""
    caption = "Curves that agree lie on top of each other. A dashed line is a point estimate."
    yield Panel("Posterior of each variable", caption + more, partial(_overlay, shown, fits, reference))
    if len(shown.log) > 1:
        caption = "A slanted or curved cloud means that the data fix a combination better than either variable."
        yield Panel(f"Pairs of variables, from {reference}", caption, partial(_pairs, shown, best))
    if best.kind != "variational":
        caption = (
            "The prior (left) and the likelihood (right) are weakened (power 0.8) and strengthened (1.25). "
            "Where the curves on the left part, the answer leans on the prior: choose it with care."
        )
        yield Panel(f"Sensitivity to the prior, from {reference}", caption, partial(_sensitivity, shown, best))


def chain_panels(fits: Mapping[str, Fit], reference: str) -> Iterator[Panel]:
    shown = Shown(fits, fits[reference])
    for name, run in fits.items():
        if run.kind != "markov" or not shown.log:
            continue
        caption = "Healthy chains overlap like one fuzzy band. A tick at the bottom is a divergent step."
        yield Panel(f"Traces of {name}", caption, partial(_trace, shown, run))
        if run.posterior.sizes["chain"] > 1:
            caption = "Each line is a chain's ranks. If the chains agree, all stay in or near the grey band."
            yield Panel(f"Ranks of {name}", caption, partial(_rank, shown, run))
        caption = "The two curves should be about as wide. A much narrower transition curve means poor tails."
        yield Panel(f"Energy of {name}", caption, partial(_energy, run))


def options(count: int, columns: int, height: float) -> dict[str, Any]:
    """What an ArviZ plot needs to lay `count` panels out at the report's width."""
    size = {"figsize": (WIDTH, height * -(-count // columns)), "figsize_units": "inches", "layout": "constrained"}
    return {"backend": "matplotlib", "figure_kwargs": size}


def figure_of(plots: Any) -> Figure:
    return plots.viz["figure"].item()


def _thinned(tree: xr.DataTree, most: int) -> xr.DataTree:
    sizes = tree["posterior"].sizes
    return tree.isel(draw=slice(None, None, max(1, sizes["chain"] * sizes["draw"] // most)))


def _overlay(shown: Shown, fits: Mapping[str, Fit], reference: str) -> Figure:
    colours = {name: COLOURS[i % len(COLOURS)] for i, name in enumerate(fits)}
    values = {name: shown.values(run) for name, run in fits.items()}
    labels, plots = list(values[reference]), None
    hidden = dict.fromkeys(("credible_interval", "point_estimate", "point_estimate_text"), False)
    for name in sorted(fits, key=lambda name: name != reference):
        if varying(values[name]) == labels:
            line = {
                "color": colours[name],
                "linewidth": 3.5 if name == reference else 1.3,
                "alpha": 0.6 if name == reference else 1,
            }
            layout: dict[str, Any] = options(len(labels), 4, 2.0) | {"col_wrap": 4} if plots is None else {}
            plots = azp.plot_dist(
                shown.tree(fits[name]), kind="kde", plot_collection=plots, visuals=hidden | {"dist": line}, **layout
            )
    figure = figure_of(plots)
    for label, axes in zip(labels, figure.axes, strict=False):
        ends = np.array([np.quantile(each[label], [0.001, 0.999]) for each in values.values()])
        middle, width = np.median(values[reference][label]), np.ptp(ends[list(fits).index(reference)])
        low, high = np.clip([ends.min(), ends.max()], middle - 1.5 * width, middle + 1.5 * width)
        axes.set_xlim(low - 0.03 * width, high + 0.03 * width)
        axes.locator_params(axis="x", nbins=4)
        for name in (name for name, run in fits.items() if run.kind == "point"):
            axes.axvline(values[name][label].item(), color=colours[name], linestyle="--", linewidth=1.2)
    lines = [
        Line2D([], [], color=colours[k], linestyle="--" if run.kind == "point" else "-") for k, run in fits.items()
    ]
    figure.legend(lines, list(fits), loc="outside upper center", ncols=len(fits))
    return figure


def _pairs(shown: Shown, fit: Fit) -> Figure:
    count = min(len(shown.log), 5)
    tree = _thinned(shown.tree(fit, count), 1500)
    visuals = {"scatter": {"size": 5, "alpha": 0.25, "width": 0}}
    figure = figure_of(
        azp.plot_pair(
            tree, marginal=True, marginal_kind="kde", visuals=visuals, **options(count, 1, max(1.7, 4.5 / count))
        )
    )
    for axes in figure.axes:
        axes.xaxis.label.set_fontsize(8)
        axes.yaxis.label.set_fontsize(8)
    return figure


def _sensitivity(shown: Shown, fit: Fit) -> Figure:
    count, stats = min(len(shown.log), 6), fit.datatree["sample_stats"]
    # The prior is scaled as a density of the unconstrained variables, where its powers stay proper.
    likelihood = stats["joint_log_likelihood"].to_numpy()
    tree = shown.tree(
        fit, count, log_prior={"joint": stats["lp"].to_numpy() - likelihood}, log_likelihood={"joint": likelihood}
    )
    if count == 1:  # ArviZ cannot draw this plot for one variable
        tree["posterior"]["log likelihood "], count = tree["log_likelihood"]["joint"], 2
    hidden = dict.fromkeys(("credible_interval", "point_estimate", "point_estimate_text", "legend"), False)
    figure = figure_of(
        azp.plot_psense_dist(_thinned(tree, 4000), kind="kde", visuals=hidden, **options(count, 1, 1.45))
    )
    lines = figure.axes[0].lines[:3]
    figure.legend(lines, ["power 0.8", "as fitted", "power 1.25"], loc="outside upper center", ncols=3)
    return figure


def _trace(shown: Shown, fit: Fit) -> Figure:
    count = min(len(shown.log), 9)
    tree = shown.tree(fit, count, sample_stats={"diverging": fit.datatree["sample_stats"]["diverging"].to_numpy()})
    visuals = {"trace": {"linewidth": 0.5, "alpha": 0.7}}
    return figure_of(azp.plot_trace(tree, visuals=visuals, col_wrap=3, **options(count, 3, 1.8)))


def _rank(shown: Shown, fit: Fit) -> Figure:
    count = min(len(shown.log), 9)
    # The band assumes independent draws, and simulating it for many thousands takes minutes.
    tree = _thinned(shown.tree(fit, count), int(np.clip(fit.ess or 0, 400, 2000)))
    return figure_of(azp.plot_rank(tree, col_wrap=3, **options(count, 3, 1.8)))


def _energy(fit: Fit) -> Figure:
    return figure_of(azp.plot_energy(fit.datatree, **options(1, 1, 2.6)))
