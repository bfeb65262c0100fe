"""The errors whose message is written for the user, and the exit status of each."""

import warnings
from collections.abc import Collection, Iterable
from itertools import islice

SHOWN = 5


class FairverifyError(Exception):
    """Wrong usage or bad input. The message names the file, the line and the fix."""

    exit_code = 2


class SubmissionError(FairverifyError):
    """The thing being judged was refused. The message is safe to show a participant."""

    exit_code = 1


class FaultyReferenceError(FairverifyError):
    """The organizer's reference or template is faulty. The message may quote labels."""


class Notice(str):
    """A warning's text. Its `code` stays the same whenever the wording changes."""

    code: str

    def __new__(cls, code: str, text: str) -> "Notice":
        notice = super().__new__(cls, text)
        notice.code = code
        return notice

    def __reduce__(self) -> tuple[type["Notice"], tuple[str, str]]:
        return Notice, (self.code, str(self))

    def about(self, name: object) -> "Notice":
        return Notice(self.code, f"{name}: {self}")


class FairverifyWarning(UserWarning):
    """The result stands, but the input looks like a mistake."""

    @property
    def code(self) -> str:
        return self.args[0].code


def quote(text: object, limit: int = 48) -> str:
    """Show a user's text in a message: short, and with control characters spelled out."""
    value = str(text)
    return repr(value if len(value) <= limit else value[:limit] + "...")


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def first_few(items: Iterable[object], total: int) -> str:
    shown = [str(item) for item in islice(items, SHOWN)]
    rest = total - len(shown)
    return ", ".join(shown) + (f" and {rest:,} more" if rest > 0 else "")


def few_quoted(names: Collection[object]) -> str:
    return first_few(map(quote, names), len(names))


def in_series(items: Iterable[object], total: int) -> str:
    """As `first_few`, for the middle of a sentence."""
    shown = [str(item) for item in islice(items, SHOWN)]
    *first, last = [*shown, f"{total - len(shown):,} more"] if total > len(shown) else shown or [""]
    return f"{', '.join(first)} and {last}" if first else last


def missing_extra(command: str, problem: ModuleNotFoundError) -> FairverifyError:
    """For a command whose libraries come with the extra of the same name."""
    extra, purpose = command, ""
    if command == "embed" and problem.name in ("torch", "safetensors", "timm"):
        extra, purpose = "baseline", " for MTCNN, and for any model but an .onnx file"
    return FairverifyError(
        f"`fairverify {command}` needs {problem.name}{purpose}. In a clone of fairverify, "
        f'run: pip install ".[{extra}]"'
    )


def warn(notices: Iterable[Notice], depth: int = 2) -> None:
    """`depth` counts our own frames, so that a warning points to the caller's line."""
    for notice in notices:
        warnings.warn(FairverifyWarning(notice), stacklevel=depth + 1)
