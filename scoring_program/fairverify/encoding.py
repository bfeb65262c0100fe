"""From any result to the JSON that the commands print and store.

A record becomes an object with a key for each field. Three marks on a field's type change that.
"""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from enum import Enum, auto
from os import PathLike, fspath
from typing import Annotated, Any, TypeAlias, TypeVar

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


def to_json(value: object) -> Any:
    """New dicts, lists and plain values, which share nothing with the result."""
    if is_dataclass(value):
        document: dict[str, object] = {}
        for field in fields(value):
            own, marks = getattr(value, field.name), getattr(field.type, "__metadata__", ())
            if _Mark.HIDDEN in marks or (marks and own is None):
                continue
            document |= to_json(own) if _Mark.INLINE in marks else {field.name: to_json(own)}
        return document
    if isinstance(value, Mapping):
        return {key: to_json(own) for key, own in value.items()}
    if isinstance(value, list | tuple):
        return list(map(to_json, value))
    return fspath(value) if isinstance(value, PathLike) else value
