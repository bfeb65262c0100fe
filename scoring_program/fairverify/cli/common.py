"""The options that commands share, and the means to declare and to gather more."""

from collections.abc import Callable, Iterable
from dataclasses import fields
from functools import reduce
from typing import Any, TypeAlias, TypeVar

import click

from ..errors import FairverifyError
from .kinds import FOLDER, NEW, POSITIVE, SEED

Decorator: TypeAlias = Callable[[Any], Any]
T = TypeVar("T")

seed_option = click.option("--seed", type=SEED, default=0, help="Seed for the random draws.")
reference_option = click.option(
    "--reference", type=FOLDER, required=True, help="Folder with images.csv and pairs.csv."
)


def out_option(help: str) -> Decorator:
    return click.option("--out", type=NEW, required=True, help=help)


def columns_option(flag: str, help: str, required: bool = False) -> Decorator:
    """It may be repeated, and may have commas."""

    def names(ctx: click.Context, param: click.Parameter, given: Iterable[str]) -> tuple[str, ...]:
        return tuple(name.strip() for text in given for name in text.split(",") if name.strip())

    return click.option(flag, multiple=True, required=required, callback=names, help=help)


def option_group(*decorators: Decorator) -> Decorator:
    """Several options as one decorator."""
    return lambda command: reduce(lambda inner, outer: outer(inner), reversed(decorators), command)


def take(kind: type[T], options: dict[str, Any], **others: Any) -> T:
    """Make a dataclass from the options that are named as its fields, and remove those.

    A command passes all the rest to its function, so no option can be accepted and ignored.
    """
    names = [field.name for field in fields(kind) if field.name in options]  # type: ignore[arg-type]
    return kind(**{name: options.pop(name) for name in names}, **others)


def unused_if(condition: object, flags: str, where: str) -> None:
    """Refuse those of these options that the user typed, even at their default values."""
    ctx = click.get_current_context()
    for option in ctx.command.params if condition else ():
        names, source = option.opts + option.secondary_opts, ctx.get_parameter_source(option.name)
        if names[0] in flags.split() and source is click.core.ParameterSource.COMMANDLINE:
            raise FairverifyError(f"{'/'.join(names)} does nothing {where}.")


# Every command reads a table of labels by these.
table_options = option_group(
    click.option("--key", help="The table's column of ids.  [default: the one that fits]"),
    click.option(
        "--per",
        type=click.Choice(["person", "image"]),
        help="What a row of the table describes, if the ids could be either.",
    ),
    click.option(
        "--person-depth",
        type=POSITIVE,
        help="Which part of a path is the person: 2 in group/person/image.",
    ),
)
person_option = click.option(
    "--person", help="The table's column of people.  [default: SUBJECT_ID, or the folders]"
)
