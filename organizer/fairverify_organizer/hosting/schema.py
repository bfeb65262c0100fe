"""The keys that Codabench reads in `competition.yaml`, and what each may hold."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from operator import not_
from pathlib import Path
from typing import Annotated, Any, Literal
from uuid import UUID

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails

from fairverify.errors import quote
from fairverify.io.documents import unknown_key


def _must_be(wanted: str, holds: Callable[[Any], object]) -> AfterValidator:
    def check(value: Any) -> Any:
        with suppress(ValueError):
            if holds(value):
                return value
        raise ValueError(wanted)

    return AfterValidator(check)


def _is_inside(name: str) -> bool:
    return bool((path := Path(name)).parts) and not path.is_absolute() and ".." not in path.parts


def parse_time(text: str) -> datetime:
    plain = text.replace("T", " ", 1).removesuffix("Z")  # ISO 8601's T and Z say nothing new
    return datetime.strptime(plain, "%Y-%m-%d %H:%M:%S")


_IN_UTC = 'in UTC and in quotes, like "2027-04-30 23:59:59". Codabench drops any other time'
Time = Annotated[Any, _must_be(_IN_UTC, lambda time: isinstance(time, str) and parse_time(time))]
Node = dict[str, Any]
Count = Annotated[int, Field(ge=0, lt=2**31)]
Text = Annotated[str, Field(pattern=r"\S")]
Name = Annotated[Text, Field(max_length=256)]
Short = Annotated[Text, Field(max_length=36)]
Quoted = Literal["true", "false"]
KitPath = Annotated[str, _must_be("a relative path inside the kit", _is_inside)]
Address = Annotated[str, _must_be("an address", re.compile(r"[^@\s]+@[^@\s]+\.[^@\s]+").fullmatch)]
_ONE = _must_be("a list of exactly one", lambda items: len(items) == 1)
_NO_MIGRATION = _must_be("left out. It would score old entries on new pairs", not_)


class _Map(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _drop_blanks(cls, node: Any) -> Any:
        """A key with no value is absent, in the bundle too."""
        if isinstance(node, dict):
            for key in cls.model_fields.keys() & node.keys():
                if node[key] is None:
                    del node[key]
        return node


class Page(_Map):
    title: Text = Field(max_length=255)
    file: KitPath


class ScoringTask(_Map):
    index: Count
    name: Name
    scoring_program: KitPath
    reference_data: KitPath
    description: str | None = None
    input_data: KitPath | None = None


class Solution(_Map):
    index: Count
    tasks: list[Count]
    path: KitPath
    name: Name | None = None
    description: str | None = None


class Phase(_Map):
    name: Name
    start: Time
    end: Time = None
    tasks: Annotated[list[Count], _ONE]
    index: Count | None = None
    description: str | None = None
    max_submissions: Count | None = None
    max_submissions_per_day: Count | None = None
    execution_time_limit: Annotated[Count, _must_be("above 0", bool)] | None = None
    public_data: KitPath | None = None
    starting_kit: KitPath | None = None
    auto_migrate_to_this_phase: Annotated[bool, _NO_MIGRATION] | None = None
    hide_output: bool | None = None
    hide_prediction_output: bool | None = None
    hide_score_output: bool | None = None


class BoardColumn(_Map):
    title: Short
    key: Short
    index: Count
    sorting: Literal["asc", "desc"]
    precision: Annotated[int, _must_be("10", lambda digits: digits == 10)]
    hidden: Annotated[bool, _must_be("false", not_)] | None = None
    computation: Literal["avg_rank"] | None = None
    computation_indexes: list[Count] | None = None


class Board(_Map):
    title: Text = Field(max_length=64)
    key: Short
    columns: list[BoardColumn]
    index: Count | None = None
    primary_index: Count | None = None
    hidden: bool | None = None
    submission_rule: Literal[
        "Add",
        "Add_And_Delete",
        "Add_And_Delete_Multiple",
        "Force_Last",
        "Force_Latest_Multiple",
        "Force_Best",
    ] = "Add"


class Question(_Map):
    key: str
    type: Literal["text", "checkbox", "select"]
    title: str
    selection: Any
    is_required: Quoted
    is_on_leaderboard: Quoted


class Competition(_Map):
    version: Annotated[Any, _must_be("2", lambda version: repr(version) == "2")]
    title: Name
    image: KitPath
    terms: KitPath
    docker_image: Text = Field(max_length=128)
    pages: list[Page]
    tasks: list[ScoringTask]
    phases: Annotated[list[Phase], _must_be("a list of one or more", len)]
    leaderboards: Annotated[list[Board], _ONE]  # every phase would use the first
    solutions: list[Solution] | None = None
    description: str | None = None
    queue: Annotated[str, _must_be("the UUID of a queue", UUID)] | None = None
    competition_type: Literal["competition", "benchmark"] | None = None
    fact_sheet: dict[str, Question] | None = None
    reward: Name | None = None
    contact_email: Address | None = Field(None, max_length=254)
    registration_auto_approve: bool | None = None
    enable_detailed_results: bool | None = None
    make_programs_available: bool | None = None
    make_input_data_available: bool | None = None
    show_detailed_results_in_submission_panel: bool | None = None
    show_detailed_results_in_leaderboard: bool | None = None
    auto_run_submissions: bool | None = None
    can_participants_make_submissions_public: bool | None = None
    forum_enabled: bool | None = None


_ITEMS: dict[object, type[_Map]] = {
    "pages": Page,
    "tasks": ScoringTask,
    "solutions": Solution,
    "phases": Phase,
    "leaderboards": Board,
    "columns": BoardColumn,
    "fact_sheet": Question,
}
# By the type of pydantic's error.
_WANTED = {
    "bool_type": "true or false, without quotes",
    "int_type": "a whole number of 0 or more",
    "greater_than_equal": "a whole number of 0 or more",
    "less_than": "under {lt:,}",
    "string_type": "text",
    "string_pattern_mismatch": "text that is not blank",
    "string_too_long": "text of 1 to {max_length} characters",
    "list_type": "a list",
    "dict_type": "a map",
    "model_type": "a map of keys to values",
    "literal_error": "{expected}",
    "value_error": "{error}",
}


def _describe(error: ErrorDetails) -> str:
    *parents, key = error["loc"]
    names = [f"item {part + 1}" if isinstance(part, int) else part for part in error["loc"]]
    name, where = names.pop(), ", ".join(names) or "top level"
    if error["type"] == "missing":
        return f"{where}: add {name}."
    if error["type"] in ("extra_forbidden", "invalid_key"):
        model = _ITEMS[parents[-2]] if parents else Competition
        return f"{where}: {unknown_key(key, model.model_fields)}"
    wanted = _WANTED.get(error["type"], "another value").format_map(error.get("ctx", {}))
    wanted = wanted.replace("'", '"')
    return f"{where}: {name} is {quote(error['input'])}, but must be {wanted}."


def shape_problems(data: Node) -> list[str]:
    """Every key that is unknown, missing or of the wrong kind."""
    try:
        Competition.model_validate(data)
    except ValidationError as problems:
        return [_describe(error) for error in problems.errors()]
    return []
