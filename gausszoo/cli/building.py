"""From the words of a command to a model and its methods."""

from collections.abc import Mapping, Sequence
from typing import Any

from gausszoo.cli.options import literal, open_table, pairs
from gausszoo.data import Table, example_table
from gausszoo.errors import InputError, unknown
from gausszoo.inference import METHODS, Method
from gausszoo.inference.driver import as_method
from gausszoo.models import MODELS, Model, Program


def split_settings(items: Sequence[str]) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """The model's settings, and each method's, which are written as METHOD.NAME=VALUE."""
    model: dict[str, Any] = {}
    methods: dict[str, dict[str, Any]] = {}
    for name, text in pairs("--set", items).items():
        method, dot, setting = name.partition(".")
        if not dot:
            model[name] = literal(text)
        elif method in METHODS:
            methods.setdefault(method, {})[setting.replace("-", "_")] = literal(text)
        else:
            raise InputError(f"--set {name}: {method!r} is no method; fix a hyperparameter with --prior {name}=VALUE")
    return model, methods


def build_methods(names: Sequence[str], settings: Mapping[str, dict[str, Any]]) -> list[Method]:
    methods = [as_method(name, **settings.get(name, {})) for name in dict.fromkeys(names)]
    for name in settings:
        if name not in names:
            raise InputError(f"--set names the method {name}, and this command runs {', '.join(names)}")
    return methods


def build_model(
    model: str,
    data: str | None,
    settings: dict[str, Any],
    *,
    x: Sequence[str],
    y: Sequence[str],
    kernel: str | None,
    prior: Sequence[str],
    conjugate: bool,
    **table_options: str | None,
) -> Model:
    if ".py" not in model and model.lower() not in MODELS:
        raise unknown("model", model, [*MODELS, "file.py:function"])
    table = None if data is None else open_table(data, **table_options)
    if ".py" in model:
        for option, given in (("--kernel", kernel), ("--prior", prior), ("--conjugate", conjugate)):
            if given:
                raise InputError(f"{option} is for the zoo's models; a program takes its arguments from --set")
        return Program(model, _complete_rows(table, [*y, *x]), **settings)

    kind = MODELS[model.lower()]
    known = kind.setting_names()
    if kernel is not None:
        if "kernel" not in known or "kernel" in settings:
            raise InputError("the kernel is given twice" if "kernel" in known else f"{kind.name} takes no --kernel")
        settings["kernel"] = kernel
    if prior:
        if "priors" not in known:
            raise InputError(f"{kind.name} takes no --prior; give its prior with --set: {', '.join(known)}")
        settings["priors"] = pairs("--prior", prior)
    if conjugate and "conjugate" in known:  # the other models are conjugate as they stand
        settings["conjugate"] = True
    if table is None:
        table, settings = example_table(kind.example.table), kind.example.settings | settings
    return kind.from_table(table, x, y, **settings)


def _complete_rows(table: Table | None, columns: Sequence[str]) -> Table | None:
    """Drop the rows that lack a value in one of `columns`, and any other columns that have bad cells."""
    if table is None or not columns:
        return table
    names, readable, notes = [table.find(name) for name in columns], [], list(table.notes)
    for name in table.names:
        try:
            table.frame([name])
            readable.append(name)
        except InputError as error:
            if name in names:
                raise
            notes.append(f"left out the column {name!r}: {error}")
    frame = table.frame(readable)
    complete = frame.dropna(subset=names)
    kept = Table.from_frame(complete)
    kept.notes += notes
    if len(complete) < len(frame):
        kept.notes.append(
            f"left out {len(frame) - len(complete)} of {len(frame)} rows with no value in {' or '.join(names)}"
        )
    return kept
