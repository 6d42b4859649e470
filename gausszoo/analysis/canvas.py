"""The look of figures, and their passage into the report."""

import base64
import io
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import matplotlib as mpl
import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

WIDTH = 10.0
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6b6b6b", "#7a5195")
"""Mostly Okabe and Ito's, which colour-blind readers can tell apart."""

_STYLE: Any = {
    "axes.prop_cycle": mpl.rcsetup.cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 10,
    "axes.formatter.limits": (-4, 5),
    "date.converter": "concise",
    "font.size": 9,
    "legend.frameon": False,
    "text.usetex": False,
}


class Panel(NamedTuple):
    """A figure to be drawn, and how to read it."""

    title: str
    caption: str
    draw: Callable[[], Figure]


def plain(text: object, most: int = 48) -> str:
    """Users' text as matplotlib will show it unchanged, and short enough to leave room for the plot."""
    text = str(text)
    return (text if len(text) <= most else f"{text[: most - 14]}…{text[-13:]}").replace("$", r"\$")


def grid(count: int, columns: int, height: float, **options: Any) -> tuple[Figure, list[Any]]:
    """A figure of the report's width with `count` axes, each `height` inches high."""
    columns = min(columns, count)
    rows = -(-count // columns)
    figure = Figure(figsize=(WIDTH, height * rows), layout="constrained")
    axes = list(np.ravel(figure.subplots(rows, columns, squeeze=False, **options)))
    for spare in axes[count:]:
        spare.remove()
    return figure, axes[:count]


@contextmanager
def style() -> Iterator[None]:
    """Leaves no figure open and no setting changed."""
    before = set(plt.get_fignums())
    with mpl.rc_context(_STYLE), plt.ioff(), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # the libraries' remarks on layout, glyphs and their own future
        try:
            yield
        finally:
            for number in set(plt.get_fignums()) - before:
                plt.close(number)


def data_uri(panel: Panel) -> str:
    """The figure as a PNG that a page can hold."""
    with style():
        stream = io.BytesIO()
        panel.draw().savefig(stream, format="png", dpi=110, metadata={"Software": None})
    return f"data:image/png;base64,{base64.b64encode(stream.getvalue()).decode()}"
