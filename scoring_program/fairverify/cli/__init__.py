"""The `fairverify` command. Subcommands load on use, so that scoring never imports torch."""

import importlib
import shutil
import signal
import sys
import warnings
from typing import Any

import click

from ..errors import FairverifyError, FairverifyWarning, missing_extra
from ..io.terminal import note
from ..version import __version__

# name: (module, summary)
COMMANDS = {
    "demo": ("fairverify.cli.scoring", "Score a simulated entry in a simulated challenge."),
    "evaluate": ("fairverify.cli.evaluating", "Measure models by group, and choose among them."),
    "embed": ("fairverify.cli.embedding", "Turn a folder of photos into embeddings."),
    "validate": ("fairverify.cli.entering", "Check a submission against a phase's template."),
    "pack": ("fairverify.cli.entering", "Check predictions and write the zip to upload."),
    "score": ("fairverify.cli.scoring", "Report a submission's accuracy and bias."),
    "compare": ("fairverify.cli.scoring", "Set systems side by side, for a report or a paper."),
    "mitigate": ("fairverify.cli.mitigating", "Lower the bias of embeddings."),
    "suspects": ("fairverify.cli.suspects", "List the labels most likely to be wrong."),
    "submit": ("fairverify_organizer.cli.hosting", "Upload a submission to Codabench and wait."),
    "import": ("fairverify.cli.importing", "Convert a benchmark's files, or a folder."),
    "split": ("fairverify.cli.splitting", "Hold out people, to validate on your own."),
    "build": ("fairverify_organizer.cli.building", "Make a challenge kit from annotations."),
    "check": ("fairverify_organizer.cli.building", "Look for leaks and faults in a reference."),
    "bundle": ("fairverify_organizer.cli.hosting", "Zip a kit for Codabench or CodaLab."),
    "rehearse": (
        "fairverify_organizer.cli.hosting",
        "Run a bundle's scorer as the platform would.",
    ),
    "verify": ("fairverify_organizer.cli.verifying", "Re-run a winner's code in a sandbox."),
    "run": ("fairverify_organizer.cli.verifying", "Run a team's code on images it has not seen."),
    "amend": ("fairverify_organizer.cli.building", "Correct the labels of a live challenge."),
    "rank": ("fairverify_organizer.cli.judging", "Rank a phase's submissions."),
    "final": ("fairverify_organizer.cli.judging", "Run the finalists' code on the reserve."),
    "baseline": ("fairverify_baseline.cli.baseline", "Train and run the Siamese baseline."),
    "audit": ("fairverify_audit.cli", "Measure a face model's trustworthiness."),
}
_EXTRAS = ("baseline", "audit")  # `api.embed` names its own


class _Root(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = getattr(
            importlib.import_module(COMMANDS[cmd_name][0]), f"{cmd_name}_command"
        )
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in COMMANDS.items()])

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("always", FairverifyWarning)
                warnings.showwarning = lambda message, *_: note(f"Warning: {message}")
                return super().invoke(ctx)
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
            from .common import print_json

            print_json({"error": str(failure), "exit_code": failure.exit_code})
        ctx.exit(failure.exit_code)

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        ctx.meta["command"] = args[0]
        return super().resolve_command(ctx, args)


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
    for name in ("SIGTERM", "SIGHUP"):  # like Ctrl-C, so that drafts and child processes go too
        if hasattr(signal, name) and signal.getsignal(getattr(signal, name)) == signal.SIG_DFL:
            signal.signal(getattr(signal, name), signal.default_int_handler)
    root(prog_name="fairverify")
