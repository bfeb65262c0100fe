"""`--require`: conditions on a command's JSON, as a gate in someone's CI."""

import difflib
import operator
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import click

from ..errors import FairverifyError
from ..io.documents import is_number
from ..io.numbers import may_group_thousands, parse_decimal
from ..io.rules import PhaseRules
from .common import Decorator

_TESTS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}
_EVERY = "*"


def _row_name(row: dict[str, Any]) -> str | None:
    """The place of `--threshold`'s row depends on `--fmr`, so it has a name."""
    if "error" in row:  # a change. Its group has several, and a name would find only the first
        return None
    is_deployed = row.get("target", 0) is None and "groups" in row
    return "deployed" if is_deployed else row.get("group", row.get("name"))


def _children(value: Any) -> Iterator[tuple[list[str], Any]]:
    """Each with the names that it goes by. A row has its number, and may have a name."""
    if isinstance(value, dict):
        yield from (([key], inner) for key, inner in value.items())
    elif isinstance(value, list):
        for number, inner in enumerate(value):
            name = _row_name(inner) if isinstance(inner, dict) else None
            # A group that the recommended threshold does not cover added no margin to it.
            is_unmeasured = name and inner.get("fmr_upper", 0) is None
            names = [str(number)] if name is None else [name, str(number)]
            yield names, None if is_unmeasured else inner


def _find(value: Any, key: str, path: str = "") -> list[tuple[str, Any]]:
    """The figures that a dotted key stands for. All that lies below a null is undefined."""
    if value is None or not key:
        return [(f"{path}{key}".removesuffix("."), value)]
    first, _, rest = key.partition(".")
    children = list(_children(value))
    if first == _EVERY:
        each = (_find(inner, rest, f"{path}{names[0]}.") for names, inner in children)
        return [(f"{path}{key}", None)] if value == [] else list(chain.from_iterable(each))
    # A name may hold dots itself, and a group named "1" comes before the row of that number.
    for place in (0, 1):
        for names, inner in children:
            if place < len(names) and f"{key}.".startswith(f"{names[place]}."):
                figures = _find(inner, key[len(names[place]) + 1 :], f"{path}{names[place]}.")
                if figures:
                    return figures
    return []


def _keys(value: Any, path: str = "") -> Iterator[str]:
    """Of all the figures, for a hint. Of a list's rows, the first stands for the rest."""
    if value is None or is_number(value):
        yield path.removesuffix(".")
    for names, inner in list(_children(value))[: 1 if isinstance(value, list) else None]:
        for name in [*names, _EVERY] if isinstance(value, list) else names:
            yield from _keys(inner, f"{path}{name}.")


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
                "like 'accuracy>=0.99'."
            )
        if may_group_thousands(number := match[3].strip()):
            raise click.BadParameter(
                f"{number} could be {number.replace(',', '')} or {number.replace(',', '.')}. "
                "Write it without the comma."
            )
        return cls(text, match[1], match[2], bound)

    def figures(self, document: dict[str, Any]) -> list[tuple[str, float | None]]:
        """A key of a system's own stands for that figure of every system but the old release."""
        judged = [s for s in document.get("systems", []) if s["name"] != document.get("against")]
        figures = _find(document, self.key) or _find(
            judged or {}, f"{_EVERY}.{self.key}", "systems."
        )
        if figures and all(value is None or is_number(value) for _, value in figures):
            return figures
        known = [
            *_keys(document),
            *(key for system in document.get("systems", [])[:1] for key in _keys(system)),
        ]
        close = difflib.get_close_matches(self.key, known, 1)
        raise FairverifyError(
            f"--require {self.text!r}: {self.key} is not a figure in the JSON. "
            + (f"Did you mean {close[0]}?" if close else "--json shows the keys.")
        )


def reads_target(requirements: Iterable[Requirement], *others: str) -> bool:
    """The default target is looser where pairs are few, and a gate must not follow it."""
    keys = {part for wanted in requirements for part in wanted.key.split(".")}
    return not keys.isdisjoint(["worst_fnmr", "every_group", "recommended", "choice", *others])


def hold_target(options: dict[str, Any], requirements: Iterable[Requirement]) -> None:
    """For a command that scores a list."""
    if options["fmr"] is None and reads_target(requirements):
        options["fmr"] = PhaseRules.of(options["reference"]).gated_fmr


@dataclass(frozen=True)
class GateOutcome:
    require: str
    value: float | None
    met: bool
    reason: str


def _outcome(wanted: Requirement, document: dict[str, Any]) -> GateOutcome:
    """Of several figures, the one that does worst decides. One that is undefined meets nothing."""
    figures = wanted.figures(document)
    defined = [(key, value) for key, value in figures if value is not None]
    if len(defined) < len(figures):
        key = next(key for key, value in figures if value is None)
        return GateOutcome(wanted.text, None, False, f"{key} is undefined.")
    key, value = (max if "<" in wanted.sign else min)(defined, key=operator.itemgetter(1))
    is_met = _TESTS[wanted.sign](value, wanted.bound)
    return GateOutcome(wanted.text, value, is_met, f"{key} is {value!r}.")


def judge(wanted: Requirement, document: dict[str, Any]) -> GateOutcome:
    """A gate is a conclusion, so it must be met with and without the suspect labels."""
    outcome = _outcome(wanted, document)
    if any(suspect["decisive"] for suspect in document.get("suspects", ())):
        return replace(outcome, met=False, reason="the answer turns on labels to check.")
    try:
        other = _outcome(wanted, document | document.get("without_suspects", {}))
    except FairverifyError:
        other = replace(outcome, met=False, reason="its group is gone.")
    reason = f"{outcome.reason} With the suspect labels put right, {other.reason}"
    return outcome if outcome.met == other.met else replace(outcome, met=False, reason=reason)


def require_option(examples: str) -> Decorator:
    return click.option(
        "--require",
        multiple=True,
        callback=lambda _ctx, _param, texts: tuple(map(Requirement.parse, texts)),
        help=f"Exit with 1 unless a figure of the JSON meets this, such as {examples}. May be "
        "repeated.",
    )
