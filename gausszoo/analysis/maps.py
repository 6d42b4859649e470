"""Slices through a model's inputs, and maps over two of them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from scipy.spatial import KDTree

from gausszoo.analysis.canvas import grid, plain
from gausszoo.data import Observations
from gausszoo.data.durations import to_dates
from gausszoo.inference import Fit
from gausszoo.numerics import Array

_SIDE = 56


def along(data: Observations, columns: Sequence[int], side: int = _SIDE) -> Array:
    """A regular grid over some inputs, with the others held at a median row's values."""
    axes = np.meshgrid(*(np.linspace(data.x[:, d].min(), data.x[:, d].max(), side) for d in columns))
    x = np.tile(np.quantile(data.x, 0.5, axis=0, method="lower"), (axes[0].size, 1))
    x[:, list(columns)] = np.column_stack([axis.ravel() for axis in axes])
    return x


def shown(data: Observations, x: Array, column: int) -> Array:
    """One input as the user gave it."""
    return to_dates(x[:, column]) if data.dates[column] else x[:, column]


def held(data: Observations, columns: Sequence[int]) -> str:
    return " The other inputs are held at their medians." * (len(data.x_names) > len(columns))


def draw_maps(
    data: Observations, columns: Sequence[int], layers: Mapping[str, Array], log: Sequence[str] = ()
) -> Figure:
    """A map of each layer, whose values lie on `along(data, columns)`. Cells far from every row stay blank."""
    x, ranges = along(data, columns), np.ptp(data.x[:, columns], axis=0)
    sites = np.unique(data.x[:, columns], axis=0)
    tree = KDTree(sites / ranges)
    far = tree.query(x[:, columns] / ranges)[0] > max(0.07, 2 * np.median(tree.query(sites / ranges, k=2)[0][:, 1]))
    dots = data.x[:: 1 + len(data) // 3000]
    figure, panels = grid(len(layers), 2, 3.1)
    for axes, (title, values) in zip(panels, layers.items(), strict=True):
        mesh = [shown(data, x, d).reshape(_SIDE, _SIDE) for d in columns]
        cells = np.ma.masked_where(far, values).reshape(_SIDE, _SIDE)
        wide = title in log and cells.max() > 4 * cells.min()
        bar = figure.colorbar(
            axes.pcolormesh(*mesh, cells, norm=LogNorm() if wide else None), format="%.3g" if wide else None
        )
        bar.ax.minorticks_off()
        if wide:
            bar.set_ticks(list(np.geomspace(1.05 * cells.min(), cells.max() / 1.05, 5)))
        axes.plot(*(shown(data, dots, d) for d in columns), ".", color="k", markersize=1, alpha=0.4)
        axes.set(title=plain(title), xlabel=plain(data.x_names[columns[0]]), ylabel=plain(data.x_names[columns[1]]))
    return figure


def predictive_maps(fit: Fit, columns: Sequence[int]) -> Figure:
    model: Any = fit.model
    mean, sd = model.predictive(
        fit.mixed_draws(max(model.prediction_draws // 10, 16)), along(model.data, columns)
    ).moments()
    name = model.data.y_names[0]
    return draw_maps(model.data, columns, {f"mean of {name}": mean[:, 0], f"sd of {name}": sd[:, 0]}, [f"sd of {name}"])
