"""The `fairverify` command. Subcommands load on use, so that scoring never imports torch."""

import importlib
import json
import os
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
_SIGPIPE = 13  # Python raises BrokenPipeError in its place, which click would turn into status 1


class _Root(click.Group):
    stopped_by = 0  # a signal's number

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

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        """Refuse an option that is given twice, of which click would keep the last."""
        inner, words = ctx, args
        while isinstance(inner.command, click.Group) and words:
            command = inner.command.get_command(inner, words[0]) or click.Command(None)
            inner = click.Context(command, inner, words[0], resilient_parsing=True)
            _, words, given = command.make_parser(inner).parse_args(words[1:])
            for option in given:
                if given.count(option) > 1 and not option.multiple:
                    inner.fail(f"Give {' or '.join(option.opts + option.secondary_opts)} once.")
        return super().resolve_command(ctx, args)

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
            if not isinstance(stop.__context__, EOFError):
                with suppress(OSError):  # after a hang-up there is no terminal
                    note("\nAborted!")
                ctx.exit(128 + signal.SIGINT)
            failure = FairverifyError("A prompt got no answer. Run this in a terminal.")
        except FairverifyError as problem:
            failure = problem
        except BrokenPipeError:
            ctx.exit(128 + _SIGPIPE)
        except OSError as problem:
            where = f"{problem.filename}: " if problem.filename else ""
            is_listed = problem.args and isinstance(problem.args[0], list)  # by shutil.copytree
            reason = problem.args[0][0][-1] if is_listed else problem.strerror or problem
            fix = "Check the path, its permissions and the free space."
            failure = FairverifyError(f"{where}{reason}. {fix}")
        except ModuleNotFoundError as problem:
            if ctx.meta.get("command") not in _EXTRAS:
                raise
            failure = missing_extra(ctx.meta["command"], problem)
        with suppress(OSError):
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
    for stream in (streams := list(filter(None, (sys.stdout, sys.stderr)))):
        if hasattr(stream, "reconfigure"):  # a group's name may not fit the terminal's encoding
            stream.reconfigure(errors="backslashreplace")
    for name in ("SIGINT", "SIGTERM", "SIGHUP"):
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) != signal.SIG_IGN:
            signal.signal(getattr(signal, name), root.stop)
    try:
        try:
            root(prog_name="fairverify")
        finally:
            for stream in streams:
                stream.flush()
    except OSError as problem:  # of a stream itself
        number = root.stopped_by or _SIGPIPE * isinstance(problem, BrokenPipeError)
        os._exit(128 + number if number else 2)  # Python's own last flush would fail too
    finally:
        if root.stopped_by:  # even if a library made another error of the interruption
            sys.exit(128 + root.stopped_by)
