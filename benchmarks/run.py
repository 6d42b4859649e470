"""Times gausszoo beside its peers, one cold process at a time, and prints the tables of docs/performance.md.

    python benchmarks/run.py DATA

DATA holds timeseries/01-airline.csv and regression/yacht.csv. The peers of peers.txt are installed once into
benchmarks/.peers. Finished jobs are kept in --out, so an interrupted run resumes; delete it to measure afresh.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from gausszoo.analysis.formats import number
from gausszoo.numerics import convergence

HERE = Path(__file__).parent
SIZES = ("100", "500", "2000")
GRADIENTS = {
    "gausszoo": "gausszoo gradient",
    "NumPyro, plain": "numpyro plain",
    "NumPyro, kernel tuned by hand": "numpyro gradient",
    "PyMC": "pymc gradient",
    "GPJax": "gpjax gradient",
    "GPy": "gpy gradient",
    "`potrf` + `potri` alone": "gausszoo limit",
}
POSTERIORS = {
    "airline": {
        "reference": "gausszoo posterior airline importance ess=200000 restarts=64 seed=1",
        "gausszoo `auto`": "gausszoo posterior airline auto",
        "gausszoo `nuts`": "gausszoo posterior airline nuts",
        "gausszoo `nested`, 2 × 200 live": "gausszoo posterior airline nested repeats=2",
        "NumPyro, 4 × (1000 + 1000)": "numpyro posterior airline 1000",
        "PyMC + nutpie, 4 × 1000": "pymc posterior airline 1000",
        "dynesty `rwalk`, 400 live": "numpyro nested airline",
    },
    "yacht": {
        "reference": "gausszoo posterior yacht importance ess=30000 restarts=32 seed=1",
        "gausszoo `auto`": "gausszoo posterior yacht auto",
        "gausszoo `nuts`, 4 × 500": "gausszoo posterior yacht nuts draws=500",
        "NumPyro, 4 × (300 + 300)": "numpyro posterior yacht 300",
        "PyMC + nutpie, 4 × 500": "pymc posterior yacht 500",
    },
}
POINTS = {"gausszoo `auto`": "gausszoo posterior 500 auto", "scikit-learn ML-II, 10 restarts": "sklearn point 500"}


def measure(job: str, options: argparse.Namespace) -> dict[str, Any]:
    """Run "CONTENDER TASK ARGUMENT..." with empty caches, and add its wall time and peak memory."""
    kept = options.out / f"{job.replace(' ', '-')}.json"
    if not kept.exists():
        contender, *arguments = job.split()
        print(f"running {job}", file=sys.stderr)
        with tempfile.TemporaryDirectory() as scratch:
            environment = os.environ | {
                "BENCHMARK_DATA": str(options.data),
                "PYTENSOR_FLAGS": f"base_compiledir={scratch}",
            }
            environment |= dict.fromkeys(("XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), scratch)
            if contender != "gausszoo" and arguments[0] in ("posterior", "nested"):
                environment["OPENBLAS_NUM_THREADS"] = "1"  # the peers' chains are faster without BLAS threads
            python, output = (sys.executable if contender == "gausszoo" else options.peers, Path(scratch) / "result")
            began = time.perf_counter()
            process = subprocess.Popen(
                [python, HERE / f"contenders/with_{contender}.py", output, *arguments], env=environment
            )
            usage = os.wait4(process.pid, 0)[2]
            costs = {"seconds": time.perf_counter() - began, "megabytes": usage.ru_maxrss / 1e3}
            kept.write_text(json.dumps(json.loads(output.read_text()) | costs))
    return json.loads(kept.read_text())


def table(header: list[str], rows: list[list[str]]) -> None:
    print("\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows)), end="\n\n", flush=True)


def gradients(options: argparse.Namespace) -> None:
    results = {name: measure(job, options) for name, job in GRADIENTS.items()}
    for name, result in list(results.items())[:-1]:
        values = [[run["value"][size] for size in SIZES] for run in (result, results["gausszoo"])]
        np.testing.assert_allclose(*values, rtol=1e-5, err_msg=f"{name} computes another likelihood")
    rows = [[name, *(number(result["ms"][size], 3) for size in SIZES)] for name, result in results.items()]
    table(["Milliseconds", *(f"N = {size}" for size in SIZES)], rows)


def posteriors(problem: str, options: argparse.Namespace) -> None:
    results = {name: measure(job, options) for name, job in POSTERIORS[problem].items()}
    reference, rows = results.pop("reference"), []
    for name, result in results.items():
        check = result.get("verdict", "")
        if "chains" in result:
            chains = np.array(result["chains"])
            result |= {"ess": convergence.ess(chains).min(), "mean": chains.mean(axis=(0, 1))}
            check = f"{check} R-hat {convergence.r_hat(chains).max():.2f}".strip()
        error = np.sqrt(np.mean(((np.array(result["mean"]) - reference["mean"]) / reference["sd"]) ** 2))
        evidence = "{:.2f} ± {:.2f}".format(*result["evidence"]) if result.get("evidence") else ""
        costs = f"{result['seconds']:.1f}", f"{result['megabytes']:.0f}"
        rows.append(
            [
                name,
                *costs,
                f"{result['ess']:.0f}",
                f"{result['ess'] / result['seconds']:.1f}",
                f"{error:.3f}",
                evidence,
                check,
            ]
        )
    table([problem, "Seconds", "MB", "ESS", "ESS/s", "Error", "Log evidence", "Check"], rows)


def points(options: argparse.Namespace) -> None:
    results = {name: measure(job, options) for name, job in POINTS.items()}
    table(
        ["N = 500", "Seconds", "MB"],
        [[name, f"{r['seconds']:.1f}", f"{r['megabytes']:.0f}"] for name, r in results.items()],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--peers", type=Path, default=HERE / ".peers/bin/python", help="the peers' Python")
    parser.add_argument("--out", type=Path, default=Path("results/benchmarks"))
    options = parser.parse_args()
    if not options.peers.exists():
        subprocess.run([sys.executable, "-m", "venv", options.peers.parents[1]], check=True)
        subprocess.run([options.peers, "-m", "pip", "install", "-r", HERE / "peers.txt"], check=True)
    options.out.mkdir(parents=True, exist_ok=True)
    gradients(options)
    for problem in POSTERIORS:
        posteriors(problem, options)
    points(options)


if __name__ == "__main__":
    main()
