"""From any result to the JSON that the commands print and store.

A record becomes an object with a key for each field. Three marks on a field's type change that.
"""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from enum import Enum, auto
from os import PathLike
from typing import Annotated, Any, TypeAlias, TypeVar

from .errors import Notice

T = TypeVar("T")


class _Mark(Enum):
    IF_ANY = auto()
    INLINE = auto()
    HIDDEN = auto()


# The key is left out where the field is None. Any other None is written as null.
IfAny: TypeAlias = Annotated[T | None, _Mark.IF_ANY]
# The field's own keys stand in its place. None has none.
Inline: TypeAlias = Annotated[T, _Mark.INLINE]
# The field is for reports and later steps, and is not in the JSON.
Hidden: TypeAlias = Annotated[T, _Mark.HIDDEN]


def _with_codes(entries: Mapping[Any, Any]) -> dict[Any, Any]:
    """Warnings stay text, and their codes follow in a list of their own."""
    document = {}
    for key, value in entries.items():
        document[key] = to_json(value)
        # A stored document's are plain text, and it has their codes already or never had any.
        is_listed = key == "warnings" and isinstance(value, list)
        if is_listed and all(isinstance(notice, Notice) for notice in value):
            document["warning_codes"] = [notice.code for notice in value]
    return document


def to_json(value: object) -> Any:
    """New dicts, lists and plain values, which share nothing with the result."""
    if is_dataclass(value):
        entries: dict[str, object] = {}
        for field in fields(value):
            content, marks = getattr(value, field.name), getattr(field.type, "__metadata__", ())
            if _Mark.HIDDEN in marks or (marks and content is None):
                continue
            entries |= to_json(content) if _Mark.INLINE in marks else {field.name: content}
        return _with_codes(entries)
    if isinstance(value, Mapping):
        return _with_codes(value)
    if isinstance(value, list | tuple):
        return list(map(to_json, value))
    return str(value) if isinstance(value, PathLike | Notice) else value
