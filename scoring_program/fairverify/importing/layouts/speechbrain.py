"""The `scores.txt` of SpeechBrain's speaker recipes."""

from ..roles import Roles
from .tabular import by_columns

LAYOUT = by_columns(
    "speechbrain",
    "SpeechBrain",
    "two ids, a label and a score",
    Roles(("1", "2"), "3", ("4",), width=4),
)
