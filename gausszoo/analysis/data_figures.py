"""Figures that hold a fit against its data."""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import arviz_plots as azp
import arviz_stats as azs
import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from gausszoo.analysis.canvas import COLOURS, Panel, grid, plain
from gausszoo.analysis.field_figures import field_panels
from gausszoo.analysis.loo import LeaveOneOut
from gausszoo.analysis.maps import held, predictive_maps, shown
from gausszoo.analysis.posterior_figures import figure_of, options
from gausszoo.inference import Fit
from gausszoo.inference.result import variable_name
from gausszoo.models import GP, GibbsGP, TabularModel

_MOST_TARGETS = 6
_MOST_POINTS = 5000


def fit_panels(fits: Mapping[str, Fit], reference: str) -> Iterator[Panel]:
    model = fits[reference].model
    if not isinstance(model, TabularModel):
        return
    if model.has_inputs and len(model.data.x_names) == 1:
        caption = (
            "The line is the median. The dark band holds the underlying function with 90% probability, and "
            "the light band a new observation."
        )
        yield Panel("The fit", caption, partial(curves, fits, reference))
    elif isinstance(model, GibbsGP) or (isinstance(model, GP) and len(model.data.x_names) == 2):
        columns = list(dict.fromkeys([*getattr(model, "columns", ()), 0, 1]))[:2]
        caption = "The predictive mean and sd of a new observation. Dots are the rows." + held(model.data, columns)
        yield Panel("The fit", caption, partial(predictive_maps, fits[reference], columns))
    elif not model.data.x_names:
        caption = "Grey bars are the data. Each line spans the 90% interval of a new observation."
        yield Panel("The fit", caption, partial(intervals, fits))
    if isinstance(model, GibbsGP):
        yield from field_panels(fits[reference], model)


def check_panels(terms: xr.Dataset, loo: LeaveOneOut, conditional: bool) -> Iterator[Panel]:
    """`conditional` says whether the rows have predictions of their own."""
    few = terms.isel(target=slice(_MOST_TARGETS))
    if conditional:
        caption = "Each row is predicted from all the others. About nine in ten bars should touch the diagonal."
        yield Panel("Predicted against observed", caption, partial(_predicted, few, loo))
    caption = "The dark curve is the data, and the light ones are simulated from the fit. They should look alike."
    yield Panel("Predictive check", caption, partial(_replicates, few))
    caption = (
        "If the error bars are honest the line stays near zero. Up and then down means that they are too "
        "narrow; down and then up, too wide."
    )
    yield Panel("Calibration (LOO-PIT)", caption, partial(_pit, few, loo))
    caption = "Rows above 0.7 sway the fit so much that their leave-one-out figures are unreliable. Check them."
    yield Panel("Influence of each row (LOO Pareto k)", caption, partial(_influence, few))


def curves(fits: Mapping[str, Fit], reference: str) -> Figure:
    """The predictive of a model with one input, a little past its data; the reference first and largest."""
    model: Any = fits[reference].model
    data = model.data
    x = np.linspace(data.x.min() - 0.03 * np.ptp(data.x), data.x.max() + 0.2 * np.ptp(data.x), 400)
    across = shown(data, x[:, None], 0)
    rows = np.linspace(0, len(data) - 1, min(len(data), _MOST_POINTS)).astype(int)
    others = [name for name in fits if name != reference]
    layout = [[reference] * 2] + [[*others[i : i + 2], "."][:2] for i in range(0, len(others), 2)]
    figure, (spare,) = grid(1, 1, 3.6 + 1.9 * (len(layout) - 1))
    spare.remove()
    heights = [2] + [1] * (len(layout) - 1)
    panels = figure.subplot_mosaic(layout, height_ratios=heights, sharex=True, sharey=True)  # type: ignore[arg-type]
    for i, (name, run) in enumerate(fits.items()):
        axes, colour = panels[name], COLOURS[i % len(COLOURS)]
        draws = run.mixed_draws(model.prediction_draws // (4 if name == reference else 10))
        for latent, alpha in ((False, 0.18), (True, 0.35)):
            mixture = model.predictive(draws, x[:, None], latent)
            band = [mixture.quantile(p)[:, 0] for p in (0.05, 0.95)]
            axes.fill_between(across, *band, color=colour, alpha=alpha, linewidth=0)
        axes.plot(across, mixture.quantile(0.5)[:, 0], color=colour, linewidth=1.2)
        axes.plot(shown(data, data.x[rows], 0), data.y[rows, 0], "k.", markersize=3 if name == reference else 1.5)
        axes.set_title(name, loc="left")
        axes.tick_params(labelbottom=True)
    panels[reference].set(xlabel=plain(data.x_names[0]), ylabel=plain(data.y_names[0]))
    return figure


def intervals(fits: Mapping[str, Fit]) -> Figure:
    """The predictive of a model without inputs, over histograms of its targets."""
    model: Any = next(iter(fits.values())).model
    names = model.data.y_names[:_MOST_TARGETS]
    figure, panels = grid(len(names), 2, 2.6)
    for t, axes in enumerate(panels):
        height = axes.hist(model.data.y[:, t], bins="sturges", color="0.85")[0].max()
        for i, (name, run) in enumerate(fits.items()):
            mixture = model.predictive(run.mixed_draws(), np.zeros((1, 0)))
            ends = [mixture.quantile(p)[0, t] for p in (0.05, 0.5, 0.95)]
            axes.plot(ends, [height * (1 - (i + 1) / (len(fits) + 1))] * 3, marker="|", label=name)
        axes.set(xlabel=plain(names[t]), ylabel="rows")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=len(fits))
    return figure


def _names(terms: xr.Dataset) -> list[str]:
    """A trailing space keeps a column called `row` or `draw` apart from the axis of that name."""
    return [f"{variable_name(plain(name))} " for name in terms["target"].to_numpy()]


def _predicted(terms: xr.Dataset, loo: LeaveOneOut) -> Figure:
    figure, panels = grid(terms.sizes["target"], 2, 4.0)
    for t, (axes, name) in enumerate(zip(panels, _names(terms), strict=True)):
        observed, alpha = terms["observed"].to_numpy()[:, t], min(0.6, 8 / np.sqrt(terms.sizes["row"]))
        axes.vlines(observed, loo.low[:, t], loo.high[:, t], alpha=alpha, linewidth=0.8)
        axes.plot(observed, loo.median[:, t], ".", markersize=3)
        axes.axline((observed[0], observed[0]), slope=1, color="k", linewidth=0.8)
        axes.set(xlabel=f"observed {name}", ylabel="predicted, with 90% interval")
    return figure


def _replicates(terms: xr.Dataset) -> Figure:
    some = terms.isel(draw=np.linspace(0, terms.sizes["draw"] - 1, 30).astype(int)).drop_vars("target")
    tree = {
        group: xr.Dataset({name: some[key].isel(target=t) for t, name in enumerate(_names(terms))})
        for group, key in (("posterior_predictive", "replicates"), ("observed_data", "observed"))
    }
    tree["posterior_predictive"] = (
        tree["posterior_predictive"].expand_dims("chain").assign_coords(chain=[0], draw=range(30))
    )
    whole = np.array_equal(terms["observed"], np.round(terms["observed"])) and len(np.unique(terms["observed"])) < 20
    layout = options(terms.sizes["target"], 3, 2.6)
    plots = azp.plot_ppc_dist(
        xr.DataTree.from_dict(tree), kind="ecdf" if whole else "kde", num_samples=30, col_wrap=3, **layout
    )
    return figure_of(plots)


def _pit(terms: xr.Dataset, loo: LeaveOneOut) -> Figure:
    pit = xr.Dataset({name: ("row", loo.pit[:, t]) for t, name in enumerate(_names(terms))})
    tree, layout = xr.DataTree.from_dict({"loo_pit": pit}), options(len(pit), 3, 2.6)
    visuals = {"ylabel": {}, "remove_axis": False, "xlabel": {"text": "LOO-PIT"}}
    return figure_of(
        azp.plot_ecdf_pit(tree, group="loo_pit", sample_dims=["row"], visuals=visuals, col_wrap=3, **layout)
    )


def _influence(terms: xr.Dataset) -> Figure:
    log_density = terms[["log_density"]].expand_dims("chain")
    result = azs.loo(xr.DataTree.from_dict({"log_likelihood": log_density}), pointwise=True, reff=1.0)
    figure = figure_of(azp.plot_khat(result, visuals={"title": False, "ticks": False}, **options(1, 1, 2.4)))
    figure.axes[0].axhline(0.7, color="k", linestyle="--", linewidth=0.8)
    return figure
