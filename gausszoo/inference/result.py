"""The one result type of every method."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from gausszoo.errors import InputError
from gausszoo.inference import storage
from gausszoo.inference.method import DrawKind, Evidence, Problem, Verdict, verdict
from gausszoo.inference.target import Target
from gausszoo.models import MODELS, Program
from gausszoo.models.base import Draws, Model
from gausszoo.models.checks import number

_RECORDED = ("method", "kind", "summary", "ess", "seconds", "details", "provenance")


def variable_name(site: str) -> str:
    """Neither a DataTree nor netCDF allows a slash in a name, so a division sign stands for it."""
    return site.replace("/", "∕")


def site_name(variable: object) -> str:
    return str(variable).replace("∕", "/")


@dataclass(repr=False, eq=False)
class Fit:
    """A model fitted by one method.

    Attributes:
        datatree: equal-weight draws, in ArviZ's schema. Learned `param` values are in the group `params`.
        kind: what sort of draws they are, which decides the diagnostics that mean something.
        summary: what the method did, in a sentence.
        ess: the smallest honest effective sample size; None for a point estimate.
        seconds: wall time, with compilation.
        details: the method's own findings, such as its table of optima or repeats.
        provenance: the method's settings, the seed, the date, a digest of the data, and versions.
    """

    model: Model
    datatree: xr.DataTree
    method: str
    kind: DrawKind
    summary: str
    log_evidence: Evidence | None
    ess: float | None
    problems: list[Problem]
    seconds: float
    details: dict[str, Any]
    provenance: dict[str, Any]
    _pointwise: xr.Dataset | None = field(default=None)

    @property
    def verdict(self) -> Verdict:
        """One of pass, warn and fail, from the method's own checks."""
        return verdict(self.problems)

    @property
    def notes(self) -> list[str]:
        """What a reader should know about the model and its data."""
        dropped = [f"the deterministic site {name!r} is too large to keep" for name in self.provenance["dropped"]]
        return (
            self.model.notes()
            + dropped
            + [
                f"the factor {name!r} counts as likelihood; if it is a prior, the evidence is not normalised"
                for name in self.provenance["factors"]
            ]
        )

    @property
    def posterior(self) -> xr.Dataset:
        return self.datatree["posterior"].to_dataset()

    def draws(self, most: int | None = None) -> Draws:
        """The draws as arrays with one row each, evenly thinned to at most `most`."""
        posterior = self.posterior
        total = posterior.sizes["chain"] * posterior.sizes["draw"]
        index = np.linspace(0, total, min(most or total, total), endpoint=False).astype(int)
        draws = {site_name(k): v.to_numpy().reshape(total, *v.shape[2:])[index] for k, v in posterior.items()}
        params = self.datatree["params"].data_vars if "params" in self.datatree else {}
        return draws | {site_name(k): np.broadcast_to(v, (len(index), *v.shape)) for k, v in params.items()}

    def mixed_draws(self, most: int | None = None) -> Draws | None:
        """The draws that a prediction mixes; None where the closed form serves instead."""
        closed_form = self.kind == "independent" and self.model.reference() is not None
        return None if closed_form else self.draws(most or self.model.prediction_draws)

    def predict(self, x: Any = None, y: Any = None, *, latent: bool = False, draws: int | None = None) -> pd.DataFrame:
        """The mean, sd and 5%, 50% and 95% quantiles of a new observation at each row of `x`.

        Args:
            x: arrays, pandas or xarray. Rows with a missing input get missing results.
            y: the true targets, which adds `log_density`. A table `x` may hold them instead.
            latent: predict the noise-free function.
            draws: the most posterior draws to mix. The closed form needs none.
        """
        most = None if draws is None else max(int(number("draws", draws, above=0)), 1)
        frame = self.model.predict(self.mixed_draws(most), x, y, latent)
        return frame.set_axis(x.index) if isinstance(x, pd.DataFrame | pd.Series) else frame

    def fields(self, x: Any, *, draws: int | None = None) -> pd.DataFrame:
        """For gibbs-gp: the 5%, 50% and 95% quantiles of each lengthscale, the amplitude and the noise at `x`."""
        frame = self.model.describe_fields(self.draws(draws or 1000), x)
        return frame.set_axis(x.index) if isinstance(x, pd.DataFrame | pd.Series) else frame

    def pointwise(self) -> xr.Dataset | None:
        """Leave-one-out terms on thinned draws: `log_density`, `replicates` and `observed`."""
        if self._pointwise is None and self.model.runnable:
            terms = self.model.pointwise(self.draws(min(self.model.prediction_draws, 1000)), np.random.default_rng(0))
            if terms is not None:
                arrays = {
                    "log_density": (("draw", "row"), terms.log_density),
                    "replicates": (("draw", "row", "target"), terms.replicates),
                    "observed": (("row", "target"), terms.observed),
                }
                self._pointwise = xr.Dataset(arrays, coords={"target": list(terms.names)})
        return self._pointwise

    def save(self, path: str | Path) -> None:
        """Write one netCDF file that is enough to predict and report. An earlier file survives a failure."""
        settings, data = self.model.state()
        record = {name: getattr(self, name) for name in _RECORDED} | {
            "model": self.model.name,
            "model_settings": settings,
            "verdict": self.verdict,
            "problems": [problem._asdict() for problem in self.problems],
            "log_evidence": self.log_evidence and self.log_evidence._asdict(),
        }
        groups = {name: node.to_dataset() for name, node in self.datatree.children.items()} | {"constant_data": data}
        if not self.model.rebuildable and self.kind != "point" and (terms := self.pointwise()) is not None:
            groups["pointwise"] = terms
        storage.write(path, record, groups)

    def __repr__(self) -> str:
        lines = [f"{self.method}: {self.verdict}, in {self.seconds:.1f} s. {self.summary}"]
        if evidence := self.log_evidence:
            lines.append(f"  log evidence {evidence.value:.2f} ± {evidence.error:.2f} ({evidence.kind})")
        return "\n".join(lines + [f"  {problem.level}: {problem}" for problem in self.problems])


def load(path: str | Path, *, program: Any = None) -> Fit:
    """Open a saved run. Nothing in the file is executed.

    Args:
        program: for a run of your own program, that function or "file.py:function", to predict with.
    """
    record, groups = storage.read(path)
    classes: dict[str, type[Model]] = {**MODELS, Program.name: Program}
    if record["model"] not in classes:
        raise InputError(f"{path} holds the model {record['model']!r}, which this version does not have")
    model = classes[record["model"]].restore(record["model_settings"], groups["constant_data"])
    if program is not None:
        if not isinstance(model, Program):
            raise InputError(f"{path} holds the model {model.name}, which needs no program")
        model.attach(program)
    pointwise = groups.pop("pointwise", None)
    fit = Fit(
        model,
        xr.DataTree.from_dict(groups),
        log_evidence=record["log_evidence"] and Evidence(**record["log_evidence"]),
        problems=[Problem(**problem) for problem in record["problems"]],
        _pointwise=pointwise,
        **{name: record[name] for name in _RECORDED},
    )
    if program is not None:  # its helpers, globals and settings may have changed where its text has not
        target, draw = Target(model), fit.draws(1)
        now = target.evaluate(target.unconstrain({site.name: draw[site.name] for site in target.sites})).log_likelihood
        if not np.allclose(now, groups["sample_stats"]["joint_log_likelihood"][0, 0], rtol=1e-7):
            raise InputError(f"the program no longer gives the likelihood that it gave when {path} was fitted")
    return fit
