"""Figures of a non-stationary GP: its fields, its kernel and its prior."""

from collections.abc import Iterator
from functools import partial
from typing import Any, cast

import numpy as np
from matplotlib.figure import Figure

from gausszoo.analysis.canvas import COLOURS, Panel, grid, plain
from gausszoo.analysis.maps import along, draw_maps, held, shown
from gausszoo.inference import Fit
from gausszoo.inference.target import Target
from gausszoo.models import GP, GibbsGP
from gausszoo.numerics import Array

_MOST_FIELDS = 6


def field_panels(fit: Fit, model: GibbsGP) -> Iterator[Panel]:
    columns = model.columns[:2]
    others = held(model.data, columns)
    meaning = "Short lengthscales mean quick change. Amplitude and noise are the sds of the signal and of the noise."
    if len(model.columns) > _MOST_FIELDS - 2:
        others += f" The lengthscales of the first {_MOST_FIELDS - 2} inputs are shown."
    uncertain = fit.kind != "point" and not model.frozen
    if len(columns) == 1:
        bands = " Bands hold 90%; a flat line fits inside if the data ask for no variation." * uncertain
        yield Panel("The fields", meaning + bands + others, partial(_bands, fit, model))
    else:
        ratios = " Beside each median is the ratio of its 95% to its 5% quantile." * uncertain
        yield Panel("The fields", meaning + ratios + others, partial(_maps, fit, model, uncertain))
    line = held(model.data, columns[:1])
    caption = "The posterior mean. A stationary kernel would be a band of even width."
    yield Panel("The kernel matrix", caption + line, partial(_kernel, fit, model))
    caption = "Functions that the priors allow before any data, with their noise. Some should resemble the data."
    yield Panel("Draws from the prior", caption + line, partial(_prior, model))


def _fields(fit: Fit, model: GibbsGP, x: Array) -> dict[str, Array]:
    """The 5%, 50% and 95% quantiles of the first few fields and the last two."""
    units = [" in days" * model.data.dates[d] for d in model.columns] + [" on the log scale" * model.log] * 2
    fields = [(k + unit, v) for (k, v), unit in zip(model.fields(fit.draws(500), x).items(), units, strict=True)]
    return {k: np.quantile(v, [0.05, 0.5, 0.95], axis=0) for k, v in fields[:-2][: _MOST_FIELDS - 2] + fields[-2:]}


def _bands(fit: Fit, model: GibbsGP) -> Figure:
    data, column = model.data, model.columns[0]
    x = along(data, [column], 200)
    figure, panels = grid(3, 3, 2.7)
    for axes, (name, (low, median, high)) in zip(panels, _fields(fit, model, x).items(), strict=True):
        axes.fill_between(shown(data, x, column), low, high, alpha=0.25, linewidth=0)
        axes.semilogy(shown(data, x, column), median)
        axes.set_yticks(ticks := np.geomspace(0.9 * low.min(), 1.1 * high.max(), 5), labels=[f"{t:.3g}" for t in ticks])
        axes.set(title=plain(name), xlabel=plain(data.x_names[column]))
        axes.minorticks_off()
    return figure


def _maps(fit: Fit, model: GibbsGP, uncertain: bool) -> Figure:
    layers: dict[str, Array] = {}
    for name, (low, median, high) in _fields(fit, model, along(model.data, model.columns[:2])).items():
        layers |= {name: median} | ({f"uncertainty of {name}": high / low} if uncertain else {})
    return draw_maps(model.data, model.columns[:2], layers, list(layers))


def _kernel(fit: Fit, model: GibbsGP) -> Figure:
    data, column = model.data, model.columns[0]
    x = along(data, [column], 120)
    matrices = model.kernel_matrix(fit.draws(100), x)
    sds = np.sqrt(np.diagonal(matrices, axis1=1, axis2=2))
    layers = {"covariance": matrices, "correlation": matrices / (sds[:, :, None] * sds[:, None, :])}
    figure, panels = grid(2, 2, 3.8)
    for axes, (title, values) in zip(panels, layers.items(), strict=True):
        figure.colorbar(axes.pcolormesh(shown(data, x, column), shown(data, x, column), values.mean(axis=0)))
        axes.set(title=title, xlabel=plain(data.x_names[column]), ylabel=plain(data.x_names[column]))
        axes.invert_yaxis()
    return figure


def _prior(model: GibbsGP) -> Figure:
    data, column, rng = model.data, model.columns[0], np.random.default_rng(0)
    x, draws = along(data, [column], 200), Target(GP.explicit(model)).prior_draws(rng, 6)
    noise, level = (
        model.fields(draws, x)["noise"],
        np.broadcast_to(draws["mean"] if "mean" in draws else cast(Any, model.hyper.mean).value, 6),
    )
    figure, panels = grid(6, 3, 1.7, sharex=True)
    for i, (axes, matrix) in enumerate(zip(panels, model.kernel_matrix(draws, x), strict=True)):
        function = rng.multivariate_normal(np.full(len(x), level[i]), matrix, method="eigh", check_valid="ignore")
        axes.plot(shown(data, x, column), rng.normal(function, noise[i]), ".", color="0.6", markersize=2)
        axes.plot(shown(data, x, column), function, color=COLOURS[0], linewidth=1)
    figure.supxlabel(plain(data.x_names[column]), fontsize=9)
    figure.supylabel(plain("log " * model.log + data.y_names[0]), fontsize=9)
    return figure
