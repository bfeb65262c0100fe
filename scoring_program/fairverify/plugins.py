"""What the organizer, the baseline and the audit offer through the entry points of pyproject.toml.

They build on this package, so it never names them.
"""

from typing import Any, Literal

from .errors import FairverifyError


def load_plugin(kind: Literal["commands", "faces"], name: str) -> Any:
    from importlib.metadata import distributions  # slow to import, and `score` needs no plugin

    # Ours alone, and the nearest on the path first: an exported entry brings a copy with it.
    for copy in distributions(name="fairverify"):
        for point in copy.entry_points.select(group=f"fairverify.{kind}", name=name):
            return point.load()
    raise FairverifyError(
        f"This copy of fairverify cannot find its {name}, since it was not installed, or has "
        'changed since. In its clone, run: pip install -e "."'
    )
