"""`--require`: conditions on a command's JSON, as a gate in someone's CI."""

import difflib
import operator
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import click

from ..inputs.documents import is_number
from ..inputs.numbers import parse_decimal

_TESTS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}


def _leaves(value: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Every dotted key. A row of a list goes by its number, and by its group if it has one."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(inner, f"{path}{key}.")
    elif isinstance(value, list):
        for number, inner in enumerate(value):
            yield from _leaves(inner, f"{path}{number}.")
            if isinstance(inner, dict) and "group" in inner:
                yield from _leaves(inner, f"{path}{inner['group']}.")
    else:
        yield path.removesuffix("."), value


@dataclass(frozen=True)
class Requirement:
    text: str
    key: str
    sign: str
    bound: float

    @classmethod
    def parse(cls, text: str) -> "Requirement":
        match = re.fullmatch(r"\s*(.*?\S)\s*(<=|>=|<|>)([^<>=]+)", text)
        if not match or not is_number(bound := parse_decimal(match[3])):
            raise click.BadParameter(
                f"{text!r} is not a key, then <=, <, >= or >, then a number. Put it in quotes, "
                "like 'accuracy>=0.99'.",
                param_hint="--require",
            )
        return cls(text, match[1], match[2], bound)


@dataclass(frozen=True)
class Verdict:
    require: str
    value: float | None
    met: bool
    reason: str


def judge(requirements: Sequence[Requirement], document: object) -> list[Verdict]:
    """A figure that is undefined meets no requirement."""
    values, verdicts = dict(_leaves(document)), []
    for wanted in requirements:
        value = values.get(wanted.key)
        if value is None or not is_number(value):
            close = [] if wanted.key in values else difflib.get_close_matches(wanted.key, values, 1)
            hint = f" Did you mean {close[0]}?" if close else ""
            verdicts.append(Verdict(wanted.text, None, False, f"{wanted.key} is undefined.{hint}"))
        else:
            is_met = _TESTS[wanted.sign](value, wanted.bound)
            verdicts.append(Verdict(wanted.text, value, is_met, f"{wanted.key} is {value!r}."))
    return verdicts
