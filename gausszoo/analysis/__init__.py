"""Diagnostics, comparison, figures and the report. The only package that imports ArviZ and matplotlib."""

from gausszoo.analysis.comparison import Comparison, compare

__all__ = ["Comparison", "compare"]
