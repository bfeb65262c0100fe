"""VoxCeleb's trials, and the entries of its challenge, VoxSRC."""

from ..roles import Roles, has_shape
from ..source import Source
from .tabular import by_columns


def _starts_with_decimals(source: Source, roles: Roles) -> bool:
    """A whole number in front is likelier to be an id."""
    is_clear = source.hints.format or source.sheet.kinds[source.sheet.names[0]] == "decimal"
    return bool(is_clear) and has_shape(source, roles)


LAYOUT = by_columns(
    "voxceleb",
    "VoxCeleb",
    "a label, two ids and perhaps a score",
    Roles(("2", "3"), "1", (), width=3),
    Roles(("2", "3"), "1", ("4",), width=4, title="VoxCeleb with scores"),
)
VOXSRC = by_columns(
    "voxsrc",
    "a score and ids",
    "a score and two ids",
    Roles(("2", "3"), None, ("1",), width=3),
    suits=_starts_with_decimals,
)
