"""Held-out scores of gibbs-gp beside the stationary GP, which gets the same kernel, method and seed."""

import argparse
import json
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import gausszoo as gz

Split = tuple[pd.DataFrame, pd.DataFrame]
Builder = Callable[[pd.DataFrame], gz.models.Model]
OUT = Path("results/gibbs")


def arguments(about: str | None, data: bool = True, splits: int = 2) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=about, formatter_class=argparse.RawDescriptionHelpFormatter)
    if data:
        parser.add_argument("data", type=Path)
    parser.add_argument("--splits", type=int, default=splits)
    parser.add_argument("--method", default="auto")
    return parser.parse_args()


def rivals(kernel: str = "matern32", **settings: Any) -> dict[str, Builder]:
    """The last column of a table is the target."""
    kinds = (gz.models.GP, gz.models.GibbsGP)
    return {k.name: lambda table, k=k: k.from_table(table, kernel=kernel, **settings) for k in kinds}


def random_splits(table: pd.DataFrame, train: int, test: int, count: int) -> list[Split]:
    shuffled = (table.sample(frac=1, random_state=seed) for seed in range(count))
    return [(rows[:train], rows[train : train + test]) for rows in shuffled]


def score(fit: gz.Fit, test: pd.DataFrame) -> dict[str, Any]:
    predicted, y = fit.predict(test), test.iloc[:, -1]
    return {
        "NLPD": -predicted["log_density"].mean(),
        "RMSE": np.sqrt(np.mean((predicted["mean"] - y) ** 2)),
        "coverage": y.between(predicted["q05"], predicted["q95"]).mean(),
        "seconds": fit.seconds,
        "verdict": fit.verdict,
    }


def study(name: str, splits: Iterable[Split], models: Mapping[str, Builder], method: str) -> None:
    """Print the means over the splits. Finished fits are kept in results/gibbs, so a study resumes."""
    rows = []
    for i, (train, test) in enumerate(splits):
        for label, build in models.items():
            kept = OUT / f"{name}-{method}-{label}-{i}.json"
            if not kept.exists():
                fit = gz.fit(build(train), method)
                fit.save(kept.with_suffix(".nc"))
                kept.write_text(json.dumps(score(fit, test)))
            rows.append({"model": label, **json.loads(kept.read_text())})
    for label, scores in pd.DataFrame(rows).groupby("model", sort=False):
        mean, error = scores.mean(numeric_only=True), f" ± {scores['NLPD'].sem():.3f}" * (len(scores) > 1)
        print(
            f"| {name} | {label} | {mean['NLPD']:.3f}{error} | {mean['RMSE']:.3g} | {mean['coverage']:.3f} "
            f"| {mean['seconds']:.0f} | {' '.join(scores['verdict'])} |",
            flush=True,
        )
