"""The file format of a saved run: netCDF groups, and one JSON record in the root's attributes."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from gausszoo.errors import InputError
from gausszoo.files import replacing

FORMAT = 1


def plain(value: Any) -> Any:
    """`value` with NumPy's types replaced by Python's, as JSON would give it back."""
    return json.loads(json.dumps(value, default=lambda item: np.asarray(item).tolist()))


def write(path: str | Path, record: dict[str, Any], groups: dict[str, xr.Dataset]) -> None:
    tree = xr.DataTree.from_dict(groups)
    tree.attrs = {"gausszoo_format": FORMAT, "gausszoo": json.dumps(plain(record))}
    with replacing(path) as scratch:
        tree.to_netcdf(scratch, engine="h5netcdf")


def read(path: str | Path) -> tuple[dict[str, Any], dict[str, xr.Dataset]]:
    if not Path(path).is_file():
        raise InputError(f"{path} does not exist, or is not a file")
    try:
        with xr.open_datatree(path, engine="h5netcdf") as opened:
            tree = opened.load()
    except (OSError, ValueError, KeyError, RuntimeError):
        raise InputError(f"{path} is not a saved run, or is damaged or cut short") from None
    if "gausszoo_format" not in tree.attrs:
        raise InputError(f"{path} is a netCDF file, but not a run that gausszoo saved")
    if tree.attrs["gausszoo_format"] > FORMAT:
        raise InputError(f"{path} has format {tree.attrs['gausszoo_format']}, which needs a newer gausszoo")
    return json.loads(tree.attrs["gausszoo"]), {name: node.to_dataset() for name, node in tree.children.items()}
