"""Several fits of one model, side by side."""

import json
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from gausszoo.analysis import agreement
from gausszoo.analysis.loo import LeaveOneOut
from gausszoo.analysis.scalars import describe
from gausszoo.errors import GausszooError, InferenceError, InputError, NotApplicableError
from gausszoo.inference import Fit, Method, Problem, applicable, fit
from gausszoo.inference.driver import as_method, as_model
from gausszoo.inference.method import VERDICTS, Verdict, verdict
from gausszoo.models import Model


class Failure(NamedTuple):
    """A method that gave no fit."""

    method: str
    error: Exception
    seconds: float

    @property
    def problem(self) -> Problem:
        own = isinstance(self.error, GausszooError)
        reason = " ".join((str(self.error) if own else f"{type(self.error).__name__}: {self.error}").split())
        advice = "" if isinstance(self.error, NotApplicableError) else "Use another method."
        return Problem("fail", f"It gave no result: {reason[:500]}.", advice)


def default_methods(model: Model) -> list[str]:
    """All that apply, except auto. If none does, auto, whose refusal says why."""
    return [name for name, reason in applicable(model).items() if reason is None and name != "auto"] or ["auto"]


def fit_each(model: Model, methods: Iterable[Method], seed: int) -> Iterator[Fit | Failure]:
    """Run the methods one after another, so that one's failure costs no other its result."""
    for method in methods:
        began = time.perf_counter()
        try:
            yield fit(model, method, seed=seed)
        except Exception as error:
            yield Failure(method.name, error, time.perf_counter() - began)


def compare(
    model: Model | Callable[[], Any], methods: Iterable[Method | str] | None = None, *, seed: int = 0
) -> "Comparison":
    """Fit a model by several methods: names or settings objects. Default: all that apply, except auto."""
    model = as_model(model)
    chosen = default_methods(model) if methods is None else [methods] if isinstance(methods, str) else methods
    return Comparison(fit_each(model, [as_method(method) for method in chosen], seed))


class Comparison:
    """Fits of one model to one table, each held against the most trustworthy among them.

    Attributes:
        fits, failures: by the method's name, numbered where it repeats.
    """

    def __init__(self, runs: Iterable[Fit | Failure]) -> None:
        self.runs: dict[str, Fit | Failure] = {}
        for run in runs:
            earlier = sum(other.method == run.method for other in self.runs.values())
            self.runs[f"{run.method}-{earlier + 1}" if earlier else run.method] = run
        self.fits = {name: run for name, run in self.runs.items() if isinstance(run, Fit)}
        self.failures = {name: run for name, run in self.runs.items() if isinstance(run, Failure)}
        if not self.fits:
            if not self.failures:
                raise InputError("there is nothing to compare; name at least one method")
            errors = [failure.error for failure in self.failures.values()]
            raise next((error for error in errors if not isinstance(error, NotApplicableError)), errors[0])
        if len({_identity(run) for run in self.fits.values()}) > 1:
            raise InputError("these runs differ in model, settings or data; report each model on its own")

    def __getitem__(self, name: str) -> Fit:
        if name in self.failures:
            raise InferenceError(self.failures[name].problem.message)
        return self.fits[name]

    @cached_property
    def reference(self) -> str:
        """The run that the others are held against: the exact one, or else the best by its own checks."""

        def rank(name: str) -> tuple[Any, ...]:
            run = self.fits[name]
            exact = run.kind == "independent" and run.verdict != "fail"
            return (
                self._outdone(run),
                not exact,
                run.kind == "point",
                VERDICTS.index(run.verdict),
                run.kind == "variational",
                -(run.ess or 0),
            )

        return min(self.fits, key=rank)

    def _outdone(self, run: Fit) -> bool:
        """Whether a sound run found far more mass. Any method but a closed form can miss some; none invents it."""
        own = run.log_evidence
        if own is None or own.kind == "lower bound" or own.error == 0:
            return False
        others = (other.log_evidence for other in self.fits.values() if other.verdict != "fail")
        return any(e and e.value - own.value > 1 + 5 * np.hypot(e.error, own.error) for e in others)

    @property
    def exact(self) -> bool:
        """Whether the reference is the truth, and not just the best available run."""
        run = self.fits[self.reference]
        return run.kind == "independent" and run.verdict != "fail"

    @cached_property
    def accuracy(self) -> xr.Dataset:
        """`mean_error`, `sd_ratio` and `distance` from the reference, by `run` and `variable`."""
        parts = list(self._measures.values())
        if not parts:
            return xr.Dataset()
        return xr.concat(parts, pd.Index(list(self._measures), name="run"), join="outer")

    @cached_property
    def _measures(self) -> dict[str, xr.Dataset]:
        best = self.fits[self.reference]
        others = {} if best.kind == "point" else {k: run for k, run in self.fits.items() if run is not best}
        return {name: agreement.measure(run, best) for name, run in others.items()}

    @cached_property
    def problems(self) -> Mapping[str, list[Problem]]:
        """Each method's own problems, and its disagreements with the reference."""
        found = {k: list(run.problems) if isinstance(run, Fit) else [run.problem] for k, run in self.runs.items()}
        best = self.fits[self.reference]
        for name, measures in self._measures.items():
            differences = agreement.differences(self.fits[name], best, measures)
            if not differences:
                continue
            text, gross = "; ".join(text for _, text in differences), any(gross for gross, _ in differences)
            run = self.fits[name]
            # Unless the reference has the better claim, either of the two could be wrong.
            outranked = (
                self.exact
                or self._outdone(run)
                or run.kind == "variational"
                or VERDICTS.index(run.verdict) > VERDICTS.index(best.verdict)
            )
            advice = f"Believe {self.reference}." if outranked else "Give both more draws or live points."
            level: Any = "fail" if gross and outranked else "warn"
            found[name].append(Problem(level, f"It disagrees with {self.reference}: {text}.", advice))
            if not outranked:
                found[self.reference].append(Problem("warn", f"It disagrees with {name}: {text}.", advice))
        return found

    @cached_property
    def loo(self) -> LeaveOneOut | None:
        """The reference's leave-one-out predictions, on at most 3,000 rows."""
        best = self.fits[self.reference]
        terms = None if best.kind == "point" else best.pointwise()
        return None if terms is None or terms.sizes["row"] < 3 else LeaveOneOut.of(terms)

    @property
    def verdicts(self) -> dict[str, Verdict]:
        return {name: verdict(problems) for name, problems in self.problems.items()}

    @property
    def advice(self) -> str:
        """Which run to believe, in a sentence."""
        return {
            "pass": f"Believe {self.reference}.",
            "warn": f"Use {self.reference} with care.",
            "fail": "Do not rely on these results yet.",
        }[self.verdicts[self.reference]]

    def table(self) -> pd.DataFrame:
        """A row for each method, with its worst error over the variables."""
        rows = {}
        for name, run in self.runs.items():
            row: dict[str, Any] = {"verdict": self.verdicts[name], "seconds": run.seconds}
            if isinstance(run, Fit):
                if run.ess:
                    row |= {"ess": run.ess, "ess_per_second": run.ess / run.seconds}
                if run.log_evidence:
                    row |= {"log_evidence": run.log_evidence.value, "evidence_error": run.log_evidence.error}
            if name in self._measures:
                errors = self._measures[name].to_pandas()
                row |= {"mean_error": errors["mean_error"].abs().max(), "distance": errors["distance"].max()}
                row |= {"least_sd_ratio": errors["sd_ratio"].min(), "most_sd_ratio": errors["sd_ratio"].max()}
            rows[name] = row
        return pd.DataFrame.from_dict(rows, orient="index")

    def summary(self) -> dict[str, Any]:
        """The content of summary.json."""
        best = self.fits[self.reference]
        methods = {}
        for name, run in self.runs.items():
            entry: dict[str, Any] = {
                "verdict": self.verdicts[name],
                "problems": [str(problem) for problem in self.problems[name]],
                "seconds": run.seconds,
                "ess": None,
                "log_evidence": None,
            }
            if isinstance(run, Fit):
                entry |= {"ess": run.ess, "log_evidence": run.log_evidence and run.log_evidence._asdict()}
                entry |= {"summary": run.summary, "draws": run.kind, "details": run.details}
                entry["posterior"] = describe(run).to_dict(orient="index")
            methods[name] = entry
        whole = {
            "model": best.model.title(),
            "notes": best.notes,
            "priors": best.provenance["priors"],
            "reference": self.reference,
            "reference_is_exact": self.exact,
            "methods": methods,
        }
        return json.loads(json.dumps(whole), parse_constant=lambda _: None)  # JSON has no NaN or infinity

    def report(self, path: str | Path) -> Path:
        """Write one self-contained HTML page."""
        from gausszoo.analysis.report import write

        write(self, path)
        return Path(path)

    def __repr__(self) -> str:
        standing = "exact" if self.exact else "the best available run"
        return f"reference: {self.reference} ({standing})\n{self.table().to_string(na_rep='', float_format=_short)}"


def _short(value: float) -> str:
    return f"{value:.2f}" if np.abs(value) < 1e6 else f"{value:.4g}"


def _identity(run: Fit) -> str:
    return json.dumps([run.model.name, run.provenance["data_sha256"], run.model.state()[0]], sort_keys=True)
