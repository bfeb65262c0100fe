"""`protocol.json`: which attributes are protected, which are legitimate, and their names."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn

from ..encoding import to_json
from ..errors import FaultyReferenceError, quote
from .documents import is_number, read_reference_json
from .headers import header_key
from .paths import PROTOCOL, files_in

_LATER_KEYS: dict[str, Any] = {"unknown": [], "pooling": "unit"}


@dataclass(frozen=True)
class Protocol:
    protected: tuple[str, ...] = ("GENDER", "SKIN_COLOUR")
    legitimate: tuple[str, ...] = ("AGE", "HEAD_POSE", "SOURCE", "GLASSES", "BOUNDING_BOX_SIZE")
    min_cell: int = 1
    names: dict[str, dict[str, str]] = field(default_factory=dict)
    # What the source of an imported benchmark did not say: "people", "groups", or both.
    unknown: tuple[str, ...] = ()
    pooling: str = "unit"  # or "raw": a template's vectors are averaged at their own lengths

    @property
    def attributes(self) -> tuple[str, ...]:
        return self.protected + self.legitimate

    def names_of(self, column: str) -> dict[str, str]:
        key = header_key(column)
        return next((codes for name, codes in self.names.items() if header_key(name) == key), {})

    def label(self, column: str, code: str) -> str:
        return self.names_of(column).get(code, f"{column}={code}")

    def to_dict(self) -> dict[str, Any]:
        """The last two keys are left out where an earlier release can do without them."""
        stored = {"format": 1, **to_json(self)}
        return {key: value for key, value in stored.items() if _LATER_KEYS.get(key, ...) != value}

    @classmethod
    def beside(cls, table: Path) -> "Protocol":
        """The protocol in the same folder as an annotation file, or the default one."""
        path = files_in(table.parent).get(PROTOCOL)
        return cls.load(path) if path else cls()

    @classmethod
    def load(cls, path: Path) -> "Protocol":
        def fail(message: str) -> NoReturn:
            raise FaultyReferenceError(f"{path}: {message}")

        defaults = to_json(cls())
        values = defaults | read_reference_json(path, defaults)
        for key in ("protected", "legitimate"):
            columns = values[key]
            if not isinstance(columns, list) or not all(
                isinstance(column, str) and header_key(column) for column in columns
            ):
                fail(f'"{key}" must be a list of column names, such as ["GENDER"].')
        unknown = values["unknown"]
        if not isinstance(unknown, list) or any(w not in ("people", "groups") for w in unknown):
            fail('"unknown" must be a list of "people", "groups" or both.')
        if not values["protected"] and "groups" not in unknown:
            fail('"protected" is empty. Name at least one column.')
        if values["pooling"] not in ("unit", "raw"):
            fail('"pooling" must be "unit" or "raw".')
        seen = {"templateid", "subjectid"}
        for column in values["protected"] + values["legitimate"]:
            if header_key(column) in seen:
                fail(
                    f"{quote(column)} is an id, or is used twice. List each attribute once, under "
                    '"protected" or "legitimate"; a key that is left out takes its default.'
                )
            seen.add(header_key(column))
        min_cell, names = values["min_cell"], values["names"]
        if not is_number(min_cell) or not 1 <= min_cell < 2**31 or min_cell % 1:
            fail('"min_cell" must be a whole number of 1 or more, without quotes.')
        if not isinstance(names, dict) or not all(
            isinstance(codes, dict) and all(isinstance(label, str) for label in codes.values())
            for codes in names.values()
        ):
            fail('"names" must map column to code to label: {"GENDER": {"0": "male"}}.')
        lists = {key: tuple(value) for key, value in values.items() if isinstance(value, list)}
        return cls(**values | lists | {"min_cell": int(min_cell)})
