"""Options and output that every subcommand shares."""

import json
import math
from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from pathlib import Path
from typing import Any

import click

from ..encoding import to_json
from ..io.terminal import note, printable
from ..report.result import Reported
from .gates import Requirement, judge

EXISTING = click.Path(exists=True, path_type=Path)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
NEW = click.Path(path_type=Path)
POSITIVE = click.IntRange(min=1)
SEED = click.IntRange(0, 2**63 - 1)


class Number(click.FloatRange):
    """click's own range lets NaN through, and infinity where one end is open."""

    def _describe_range(self) -> str:
        return "" if self.min is None and self.max is None else super()._describe_range()

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        number = float(super().convert(value, param, ctx))
        if not math.isfinite(number):
            self.fail("give a finite number.", param, ctx)
        return number


RATE = Number(0, 1, min_open=True, max_open=True)


def column_names(
    ctx: click.Context, param: click.Parameter, given: Iterable[str]
) -> tuple[str, ...]:
    """From an option that may be repeated, and may have commas."""
    return tuple(name.strip() for text in given for name in text.split(",") if name.strip())


def _remember(ctx: click.Context, _: click.Parameter, value: bool) -> bool:
    ctx.meta["json"] = value  # so that an error is reported as JSON too
    return value


json_option = click.option(
    "--json", "as_json", is_flag=True, callback=_remember, help="Print one JSON object."
)
details_option = click.option("--details", is_flag=True, help="Print every table, not one screen.")
force_option = click.option("--force", is_flag=True, help="Replace output files that exist.")
seed_option = click.option("--seed", type=SEED, default=0, help="Seed for the random draws.")
report_option = click.option("--report", type=NEW, help="Write a self-contained HTML report here.")
paper_option = click.option(
    "--paper", type=NEW, help="A new folder for LaTeX tables, CSV files and vector figures."
)
reference_option = click.option(
    "--reference", type=FOLDER, required=True, help="Folder with images.csv and pairs.csv."
)


def option_group(*decorators: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """Several options as one decorator."""
    return lambda command: reduce(lambda inner, outer: outer(inner), reversed(decorators), command)


def print_json(value: object) -> None:
    click.echo(json.dumps(to_json(value), indent=2, allow_nan=False))


def warn(messages: Iterable[str]) -> None:
    for message in messages:
        note(f"Warning: {message}")


def show(result: object, text: str, as_json: bool) -> None:
    """For a command that has one message to print, and no document."""
    if as_json:
        print_json(result)
    else:
        click.echo(printable(text))


def present(
    result: Reported,
    as_json: bool,
    details: bool = False,
    *,
    report: Path | None = None,
    paper: Path | None = None,
    force: bool = False,
    require: Sequence[Requirement] = (),
    written: Sequence[Path | None] = (),
    warns: bool = False,
) -> None:
    """How a command ends: write the page and the paper, print, and exit with 1 at an unmet gate.

    `written` are its other outputs. `warns` is for a function that issues no warnings itself.
    """
    if report:
        result.write_report(report, force=force)
    if paper:
        result.write_paper(paper)
    figures = result.to_dict()
    if warns:
        warn(figures.get("warnings", ()))
    if not as_json:
        click.echo(printable(result.text(details)))
    if paths := [str(path) for path in (*written, report, paper) if path]:
        note(f"\nWrote {' and '.join(paths)}")
    # The gates come last, so that a misspelt key costs none of the work.
    outcomes = [judge(wanted, figures) for wanted in require]
    if as_json:
        print_json(figures | ({"requirements": outcomes} if outcomes else {}))
    for outcome in outcomes:
        note(f"{'Met' if outcome.met else 'NOT MET'}: {outcome.require}, as {outcome.reason}")
    if not all(outcome.met for outcome in outcomes):
        click.get_current_context().exit(1)
