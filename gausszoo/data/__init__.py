"""Reading users' tables, units and dates, and the built-in examples."""

from gausszoo.data.builtin import example, example_table
from gausszoo.data.observations import Observations
from gausszoo.data.table import Table, read_table

__all__ = ["Observations", "Table", "example", "example_table", "read_table"]
