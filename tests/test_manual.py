"""The README's examples run, and zoo.md is up to date."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

from gausszoo.cli import main

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text(encoding="utf-8")


@pytest.mark.slow
def test_readme_examples(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for line in re.findall(r"^gausszoo ((?:fit|compare|predict) [^>\n]*)", README, re.MULTILINE):
        assert main(shlex.split(line)) == 0, line
    names = {}
    exec(re.search(r"```python\n(.*?)```", README, re.DOTALL)[1], names)
    assert names["fit"].verdict == "pass"
    for report in ("report.html", "run/report.html", "co2/report.html"):
        assert "could not be drawn" not in Path(report).read_text(encoding="utf-8")


def test_zoo_tables_are_current():
    text = (ROOT / "zoo.md").read_text(encoding="utf-8")
    assert runpy.run_path(str(ROOT / "scripts/make_zoo.py"))["regenerated"](text) == text
