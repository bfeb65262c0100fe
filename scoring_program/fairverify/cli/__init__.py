"""The `fairverify` command. Subcommands load on use, so that scoring never imports torch."""

import importlib
import json
import shutil
import signal
import sys
import warnings
from contextlib import suppress
from functools import cache
from typing import Any

import click

from ..errors import FairverifyError, FairverifyWarning, missing_extra
from ..io.terminal import note
from ..plugins import load_plugin
from ..version import __version__

# name: (its module in this folder, or None for an entry point of pyproject.toml; its summary)
COMMANDS = {
    "demo": ("scoring", "Score a simulated entry in a simulated challenge."),
    "evaluate": ("evaluating", "Measure models by group, and choose among them."),
    "embed": ("embedding", "Turn a folder of photos into embeddings."),
    "validate": ("entering", "Check a submission against a phase's template."),
    "pack": ("entering", "Check predictions and write the zip to upload."),
    "score": ("scoring", "Report a submission's accuracy and bias."),
    "compare": ("comparing", "Set systems side by side, for a report or a paper."),
    "mitigate": ("mitigating", "Lower the bias of embeddings."),
    "suspects": ("suspects", "List the labels most likely to be wrong."),
    "submit": (None, "Upload a submission to Codabench and wait."),
    "import": ("importing", "Convert a benchmark's files, or a folder."),
    "split": ("splitting", "Hold out people, to validate on your own."),
    "build": (None, "Make a challenge kit from annotations."),
    "check": (None, "Look for leaks and faults in a reference."),
    "bundle": (None, "Zip a kit for Codabench or CodaLab."),
    "rehearse": (None, "Run a bundle's scorer as the platform would."),
    "verify": (None, "Re-run a winner's code in a sandbox."),
    "run": (None, "Run a team's code on images it has not seen."),
    "amend": (None, "Correct the labels of a live challenge."),
    "rank": (None, "Rank a phase's submissions."),
    "final": (None, "Run the finalists' code on the reserve."),
    "baseline": (None, "Train and run the Siamese baseline."),
    "audit": (None, "Measure a face model's trustworthiness."),
}
_EXTRAS = ("baseline", "audit")  # `api.embed` names its own


class _Root(click.Group):
    stopped_by: int = signal.SIGINT

    def stop(self, number: int, _frame: object) -> None:
        """Like Ctrl-C, so that drafts and child processes go too."""
        self.stopped_by = number
        raise KeyboardInterrupt

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        ctx.meta["command"] = cmd_name
        if module := COMMANDS[cmd_name][0]:
            return getattr(importlib.import_module(f".{module}", __name__), f"{cmd_name}_command")
        return load_plugin("commands", cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> Any:
        note_once = cache(note)  # `Output` issues a result's warnings, and so may its function
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("always", FairverifyWarning)
                warnings.showwarning = lambda message, *_: note_once(f"Warning: {message}")
                return super().invoke(ctx)
        except (KeyboardInterrupt, click.Abort) as stop:
            if isinstance(stop.__context__, EOFError):  # a prompt got no answer: that is no signal
                raise
            with suppress(OSError):  # after a hang-up there is no terminal
                note("\nAborted!")
            ctx.exit(128 + self.stopped_by)
        except FairverifyError as problem:
            failure = problem
        except BrokenPipeError:
            raise
        except shutil.Error as problem:  # a list of all the files that failed
            failed = problem.args[0]
            reason = failed[0][-1] if isinstance(failed, list) else problem
            failure = FairverifyError(
                f"Copying failed ({reason}). Check the permissions and the free space."
            )
        except OSError as problem:
            where = f"{problem.filename}: " if problem.filename else ""
            failure = FairverifyError(
                f"{where}{problem.strerror or problem}. Check the path, its permissions and the "
                "free space."
            )
        except ModuleNotFoundError as problem:
            if ctx.meta.get("command") not in _EXTRAS:
                raise
            failure = missing_extra(ctx.meta["command"], problem)
        note(f"Error: {failure}")
        if ctx.meta.get("json"):
            report = {"error": str(failure), "exit_code": failure.exit_code}
            click.echo(json.dumps(report, indent=2))
        ctx.exit(failure.exit_code)


@click.group(
    cls=_Root, context_settings={"help_option_names": ["-h", "--help"], "show_default": True}
)
@click.version_option(__version__, prog_name="fairverify")
def root() -> None:
    """Run, enter and judge a fair face verification challenge."""


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):  # a group's name may not fit the terminal's encoding
            stream.reconfigure(errors="backslashreplace")
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), root.stop)
    root(prog_name="fairverify")
