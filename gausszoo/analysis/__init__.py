"""Diagnostics, comparison, figures and the report. The only package that imports ArviZ and matplotlib."""

from collections.abc import Callable
from typing import Any

from gausszoo.analysis.comparison import Comparison, compare

__all__ = ["Comparison", "compare", "figures"]


def figures(comparison: Comparison) -> dict[str, Callable[[], Any]]:
    """For each title in the report, a function that draws that matplotlib figure."""
    from gausszoo.analysis.canvas import style  # the plotting libraries take seconds to load
    from gausszoo.analysis.panels import sections

    return {panel.title: style()(panel.draw) for panels in sections(comparison).values() for panel in panels}
