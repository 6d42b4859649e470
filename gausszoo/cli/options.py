"""Options that several commands share, and the tables and settings that they name."""

import ast
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import click

from gausszoo.errors import InputError

if TYPE_CHECKING:
    from gausszoo.data import Table

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def together(*decorators: Decorator) -> Decorator:
    def apply(function: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


table_options = together(
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook that has several."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, where the table leaves it open."),
    click.option(
        "--dates", type=click.Choice(["dmy", "mdy", "ymd"]), help="The order in dates, where the table leaves it open."
    ),
)


def open_table(path: str, **options: str | None) -> "Table":
    """A file, or a built-in table written as example:NAME."""
    from gausszoo.data import example_table, read_table

    return example_table(path.removeprefix("example:")) if path.startswith("example:") else read_table(path, **options)


def pairs(option: str, items: Iterable[str]) -> dict[str, str]:
    """The NAME=VALUE arguments of a repeatable option."""
    found: dict[str, str] = {}
    for item in items:
        name, equals, value = (part.strip() for part in item.partition("="))
        if not (name and equals and value):
            raise InputError(f"{option} takes NAME=VALUE, not {item!r}")
        if name in found:
            raise InputError(f"{option} gives {name} twice")
        found[name] = value
    return found


def literal(text: str) -> Any:
    """A number, a list, true, false or none; anything else stays text."""
    words = {"true": True, "false": False, "none": None}
    try:
        return words[text.lower()] if text.lower() in words else ast.literal_eval(text)
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return text


def say(text: object) -> None:
    click.echo(text, err=True)
