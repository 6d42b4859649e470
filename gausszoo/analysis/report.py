"""The HTML report: one page that needs no other file and runs no script."""

from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from gausszoo.analysis.canvas import Panel, data_uri, grid
from gausszoo.analysis.comparison import Comparison
from gausszoo.analysis.data_figures import check_panels, fit_panels
from gausszoo.analysis.formats import number, with_error
from gausszoo.analysis.loo import LeaveOneOut
from gausszoo.analysis.posterior_figures import chain_panels, posterior_panels
from gausszoo.analysis.scalars import describe
from gausszoo.files import replacing
from gausszoo.inference import Fit
from gausszoo.runtime import progress

_MOST_ROWS = 60


def write(comparison: Comparison, path: str | Path) -> None:
    fits, reference = comparison.fits, comparison.reference
    best = fits[reference]
    terms = None if best.kind == "point" else best.pointwise()
    loo = None if terms is None or terms.sizes["row"] < 3 else LeaveOneOut.of(terms)
    conditional = getattr(best.model, "has_inputs", True)
    sections = {
        "fit": list(fit_panels(fits, reference)),
        "posterior": list(posterior_panels(fits, reference)),
        "checks": list(check_panels(terms, loo, conditional)) if terms is not None and loo else [],
        "workings": [*chain_panels(fits, reference), *_elbo_panels(fits)],
    }
    with progress("drawing the report", sum(map(len, sections.values())), "figures") as bar:
        figures = {name: [_draw(panel, bar) for panel in panels] for name, panels in sections.items()}

    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    environment.filters |= {"number": number, "with_error": with_error}
    template = environment.from_string(files(__package__).joinpath("report.html").read_text(encoding="utf-8"))
    page = template.render(
        comparison=comparison,
        best=best,
        rows=comparison.table().to_dict(orient="index"),
        estimates=describe(best),
        most_rows=_MOST_ROWS,
        loo=loo,
        figures=figures,
    )
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8")


def _draw(panel: Panel, bar: Any) -> dict[str, str]:
    """A figure that cannot be drawn, as from chains that never moved, must not cost the reader the verdicts."""
    bar.update()
    try:
        return {"title": panel.title, "caption": panel.caption, "image": data_uri(panel)}
    except Exception as error:
        return {"title": panel.title, "caption": f"This figure could not be drawn: {error!r}", "image": ""}


def _elbo_panels(fits: dict[str, Fit]) -> Iterator[Panel]:
    for name, run in fits.items():
        if len(trace := run.details.get("elbo", ())) > 3:

            def draw(trace: Any = trace) -> Any:
                figure, (axes,) = grid(1, 1, 2.2)
                axes.plot(np.linspace(0, 100, len(trace) + 1)[1:], trace, marker=".")
                axes.set(xlabel="% of the steps", ylabel="evidence lower bound")
                return figure

            yield Panel(f"Training of {name}", "The bound should have levelled off.", draw)
