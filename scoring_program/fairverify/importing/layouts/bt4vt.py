"""The score files of Bias Tests for Voice Technologies."""

from ..roles import Roles
from .tabular import by_columns

LAYOUT = by_columns(
    "bt4vt",
    "bt4vt",
    "a header with ref_file and com_file",
    Roles(("ref_file", "com_file"), "lab", ("sc",)),
    Roles(("ref_file", "com_file"), "lab"),
)
