"""Large tables through the command line, with default settings: time, memory and held-out error.

python scripts/large_tables.py simulated 100000 1000000
python scripts/large_tables.py table power.csv [SEED...]     three random tenths; the last column is the target
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import gausszoo as gz


def study(label: str, train: pd.DataFrame, test: pd.DataFrame) -> float:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        train.to_csv(folder / "train.csv", index=False)
        began = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, "-m", "gausszoo", "fit", "gp", folder / "train.csv", "--out", folder]
        )
        usage, seconds = os.wait4(process.pid, 0)[2], time.perf_counter() - began
        run = json.loads((folder / "summary.json").read_text(encoding="utf-8"))["methods"]["auto"]
        predicted = gz.load(folder / "auto.nc").predict(test)
    y = test.iloc[:, -1]
    rmse, gap = np.sqrt(np.mean((predicted["mean"] - y) ** 2)), run["details"]["approximation gap"][0]
    print(
        f"{label}: {seconds:.0f} s, {usage.ru_maxrss / 1e6:.1f} GB, RMSE {rmse:.3f}, "
        f"90% coverage {y.between(predicted['q05'], predicted['q95']).mean():.3f}, {run['verdict']}, "
        f"{gap['inducing points']} inducing points, gap {gap['gap in nats']:.2g} nats",
        flush=True,
    )
    return rmse


def simulate(rows: int, rng: np.random.Generator) -> pd.DataFrame:
    a, b = rng.uniform(-3, 3, (2, rows))
    return pd.DataFrame({"a": a, "b": b, "y": np.sin(2 * a) * np.cos(b) + 0.3 * a + rng.normal(0, 0.2, rows)})


if __name__ == "__main__":
    if sys.argv[1] == "simulated":
        for size in map(int, sys.argv[2:]):
            generator = np.random.default_rng(0)
            study(f"{size:,} rows", simulate(size, generator), simulate(5000, generator))
    else:
        table, errors = gz.read_table(sys.argv[2]).frame(), []
        for seed in map(int, sys.argv[3:] or range(3)):
            held = table.sample(frac=0.1, random_state=seed)
            errors.append(study(f"split {seed}", table.drop(held.index), held))
        print(f"mean RMSE {np.mean(errors):.3f}")
