"""Regenerates the tables of methods in zoo.md and, with --figures, its figures. Run it in the repository."""

import re
import sys
from pathlib import Path

import gausszoo as gz
from gausszoo.analysis import figures


def example(name: str) -> gz.models.Model:
    kind = gz.models.MODELS[name]
    return kind.from_table(gz.example(kind.example.table), **kind.example.settings)


def methods(name: str) -> str:
    reasons = gz.applicable(example(name))
    rows = [f"| {', '.join(f'`{method}`' for method, why in reasons.items() if why is None)} | Yes |"]
    rows += [f"| `{method}` | No: {why} |" for method, why in reasons.items() if why]
    return "\n".join(["| Methods | Serve the example? |", "| --- | --- |", *rows])


def regenerated(text: str) -> str:
    block = re.compile(r"(<!-- methods of (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)
    return block.sub(lambda found: f"{found[1]}{methods(found[2])}\n{found[3]}", text)


if __name__ == "__main__":
    zoo = Path("zoo.md")
    zoo.write_text(regenerated(zoo.read_text(encoding="utf-8")), encoding="utf-8")
    for model in gz.models.MODELS if "--figures" in sys.argv else ():
        first = next(iter(figures(gz.compare(example(model), "auto")).values()))
        first().savefig(f"docs/figures/{model}.png", dpi=80)
