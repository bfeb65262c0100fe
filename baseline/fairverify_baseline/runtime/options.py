"""Command-line options that the baseline and the audit share."""

import click

device_option = click.option(
    "--device", type=click.Choice(["auto", "cuda", "mps", "cpu"]), default="auto"
)
precision_option, scoring_precision_option = (
    click.option(
        "--precision",
        type=click.Choice(["auto", "fp32"]),
        default=default,
        help="auto: 16-bit where the hardware has it. That is faster, but only fp32 gives the "
        "same scores on another machine.",
    )
    for default in ("auto", "fp32")
)
SIZE = click.IntRange(32, 1024)
