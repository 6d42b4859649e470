"""The HTML report: one page that needs no other file and runs no script."""

from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from gausszoo.analysis.canvas import Panel, data_uri
from gausszoo.analysis.comparison import Comparison
from gausszoo.analysis.formats import number, with_error
from gausszoo.analysis.panels import sections
from gausszoo.analysis.scalars import describe
from gausszoo.files import replacing
from gausszoo.runtime import progress

_MOST_ROWS = 60


def write(comparison: Comparison, path: str | Path) -> None:
    best, panels = comparison.fits[comparison.reference], sections(comparison)
    with progress("drawing the report", sum(map(len, panels.values())), "figures") as bar:
        figures = {name: [_draw(panel, bar) for panel in section] for name, section in panels.items()}

    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"number": number, "with_error": with_error}
    template = environment.from_string(files(__package__).joinpath("report.html").read_text(encoding="utf-8"))
    page = template.render(
        comparison=comparison,
        best=best,
        rows=comparison.table().to_dict(orient="index"),
        estimates=describe(best),
        most_rows=_MOST_ROWS,
        loo=comparison.loo,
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
