"""A function's macro, its rules and its Python types list the same parameters, and allow the same values."""

import importlib
import re
from typing import Literal, get_args, get_origin, get_type_hints

import pytest

import oddduck
from oddduck.connection.macros import defaults
from oddduck.connection.registration import SQL_FOLDER
from oddduck.udfs.bridge.replaced import other_than
from oddduck.udfs.bridge.schemas import FUNCTIONS

every_function = pytest.mark.parametrize("function", sorted(FUNCTIONS))


def named(function):
    """A model is a table, and travels apart from the options."""
    return set(defaults(function)) - {"model"}


def rules(function):
    options = importlib.import_module(f"oddduck.udfs.functions.{function}").Options
    return {name: get_args(hint) for name, hint in get_type_hints(options, include_extras=True).items()}


def python_types(function):
    hints = get_type_hints(getattr(oddduck, function))
    types = get_type_hints(get_args(hints.pop("parameters"))[0]) if "parameters" in hints else {}
    return {
        name: hint
        for name, hint in (hints | types).items()
        if name not in ("data", "new", "old", "model", "connection", "return")
    }


@every_function
def test_the_macro_hands_each_parameter_to_a_rule(function):
    handed = set(re.findall(r"(\w+): ", (SQL_FOLDER / f"{function}.sql").read_text()))
    assert named(function) <= handed & set(rules(function))


@every_function
def test_python_types_allow_what_the_rules_allow(function):
    types = python_types(function)
    assert set(types) == named(function)
    for name, hint in types.items():
        checked_as, rule = rules(function)[name]
        assert (type(None) in get_args(hint)) == (type(None) in get_args(checked_as)), name
        if get_origin(hint) is Literal:
            assert set(get_args(hint)) == set(rule.choices), name


def test_only_the_added_names_are_replaced():
    words = ["outlier_row", "outlier_rows", "is"]
    pattern = re.compile(other_than(words), re.DOTALL)
    names = ["", "i", "IS", "is ", "is\n", "o", "outlier_ro", "Outlier_Row", "outlier_rowS", "outlier_rowz", "é"]
    assert [name for name in names if not pattern.match(name)] == ["IS", "Outlier_Row", "outlier_rowS"]
