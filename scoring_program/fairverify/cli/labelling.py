"""The options by which every command reads a table of labels."""

import click

from .common import POSITIVE, option_group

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
