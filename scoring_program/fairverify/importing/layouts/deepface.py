"""deepface's tables, in which every score is a distance and `decision` is the label."""

from ..roles import Roles
from .tabular import by_columns

LAYOUT = by_columns(
    "deepface",
    "deepface",
    "a header with file_x and file_y",
    Roles(("file_x", "file_y"), "decision", distances=""),
)
