"""The built-in example tables, with their credits."""

from importlib.resources import as_file, files

import pandas as pd

from gausszoo.data.table import Table, read_table
from gausszoo.errors import unknown

CREDITS = {
    "nile": "Yearly flow of the Nile at Aswan, 1871-1970, in 10⁸ m³ (Cobb, 1978). Public domain, from statsmodels.",
    "co2": "Monthly means of weekly CO₂ at Mauna Loa, 1994-2001, in ppm (Keeling and Whorf, 2004). "
    "Public domain, from statsmodels.",
    "interest": "US three-month Treasury bill rate in %, by quarter, 1959-2009 (Federal Reserve Bank of St. Louis). "
    "Public domain, from statsmodels.",
    "stackloss": "21 days of a plant that oxidises ammonia (Brownlee, 1965). Public domain, from statsmodels.",
    "iris": "50 flowers of Iris setosa, in cm (Fisher, 1936). From scikit-learn, BSD-3-Clause.",
}


def example_table(name: str) -> Table:
    """A built-in table, with its credit among its notes."""
    if name not in CREDITS:
        raise unknown("example", name, CREDITS)
    with as_file(files("gausszoo.data") / "examples" / f"{name}.csv") as path:
        table = read_table(path)
    table.notes.append(CREDITS[name])
    return table


def example(name: str) -> pd.DataFrame:
    """A built-in table, by one of the names in `CREDITS`."""
    return example_table(name).frame()
