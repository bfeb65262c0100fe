"""The table of Balanced Faces in the Wild (visionjo/facerec-bias-bfw)."""

from ..roles import Roles
from .tabular import by_columns

LAYOUT = by_columns(
    "bfw",
    "BFW",
    "a header with p1, p2, id1 and id2",
    Roles(
        ("p1", "p2"),
        "label",
        people=("id1", "id2"),
        group="att",
        aliases={"group": "att", "subgroup": "att", "gender": "g", "ethnicity": "e"},
        ignored=("id", "a1", "a2", "att1", "att2", "g1", "g2", "e1", "e2"),
    ),
)
