"""The kinds of value that options take."""

import math
from pathlib import Path
from typing import Any

import click

EXISTING = click.Path(exists=True, path_type=Path)
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)
NEW = click.Path(path_type=Path)
POSITIVE = click.IntRange(min=1)
SEED = click.IntRange(0, 2**63 - 1)
PAIRS = click.IntRange(4, 20_000_000)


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
