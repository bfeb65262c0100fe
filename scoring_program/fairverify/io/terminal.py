"""Plain-text tables and progress for the command line."""

import sys
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any


def printable(text: str) -> str:
    """Keep a user's text from moving the cursor or recolouring the terminal."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def text_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [list(header), *([printable(str(v)).replace("\n", " ") for v in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join(value.ljust(width) for value, width in zip(line, widths, strict=True)).rstrip()
        for line in lines
    )


def wrapped(text: str) -> str:
    return textwrap.fill(text, 100, break_on_hyphens=False)


def note(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def progress(items: Iterable[Any] | None, label: str, **options: Any) -> Any:
    """A bar on stderr once work has taken a second. In a log file it ticks twice a minute."""
    from tqdm import tqdm

    pause = 0.2 if sys.stderr.isatty() else 30
    return tqdm(
        items, desc=label, delay=1, mininterval=pause, maxinterval=60, leave=False, **options
    )
