"""How a command ends: the files that it writes, and what it prints."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import click

from ..encoding import to_json
from ..errors import warn
from ..io.outputs import check_outputs
from ..io.terminal import note, printable
from ..report.result import Reported
from .common import unused_if
from .gates import Requirement, judge
from .kinds import NEW

json_option = click.option(
    "--json",
    is_flag=True,
    expose_value=False,  # the context keeps it, so that an error is reported as JSON too
    callback=lambda ctx, _, value: ctx.meta.update(json=value),
    help="Print one JSON object.",
)
details_option = click.option("--details", is_flag=True, help="Print every table, not one screen.")
force_option = click.option("--force", is_flag=True, help="Replace output files that exist.")
report_option = click.option("--report", type=NEW, help="Write a self-contained HTML report here.")
paper_option = click.option(
    "--paper", type=NEW, help="A new folder for LaTeX tables, CSV files and vector figures."
)


def wants_json() -> bool:
    return click.get_current_context().meta["json"]


def print_json(value: object) -> None:
    click.echo(json.dumps(to_json(value), indent=2, allow_nan=False))


@dataclass(frozen=True)
class Output:
    """The options on how a result is shown. Make it first, as it refuses a name that is taken."""

    details: bool = False
    report: Path | None = None
    paper: Path | None = None
    force: bool = False
    require: Sequence[Requirement] = ()
    files: Sequence[Path | None] = ()  # that the command writes itself

    def __post_init__(self) -> None:
        files = [*self.files, self.report]
        unused_if(self.force and not any(files), "--force", "with no output file, such as --report")
        check_outputs(files, [self.paper], self.force)

    def present(self, result: Reported) -> None:
        if self.report:
            result.write_report(self.report, force=self.force)
        if self.paper:
            result.write_paper(self.paper)
        self.show(result)

    def show(self, result: Reported) -> None:
        """Exits with 1 at an unmet gate."""
        figures = result.to_dict()
        warn(figures.get("warnings", ()))
        if not wants_json():
            click.echo(printable(result.text(self.details)))
        if paths := [str(path) for path in (*self.files, self.report, self.paper) if path]:
            note(f"\nWrote {' and '.join(paths)}")
        # The gates come last, so that a misspelt key costs none of the work.
        outcomes = [judge(wanted, figures) for wanted in self.require]
        if wants_json():
            print_json(figures | ({"requirements": outcomes} if outcomes else {}))
        for outcome in outcomes:
            note(f"{'Met' if outcome.met else 'NOT MET'}: {outcome.require}, as {outcome.reason}")
        if not all(outcome.met for outcome in outcomes):
            click.get_current_context().exit(1)


def present(result: Reported) -> None:
    """For a command that has none of `Output`'s options."""
    Output().show(result)
