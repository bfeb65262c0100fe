"""The keys that Codabench reads in `competition.yaml`, and what each may hold."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails

from fairverify.errors import quote
from fairverify.io.documents import unknown_key

Node = dict[str, Any]
Count = Annotated[int, Field(ge=0, lt=2**31)]
Text = Annotated[str, Field(pattern=r"\S")]
Name = Annotated[Text, Field(max_length=256)]
Short = Annotated[Text, Field(max_length=36)]
Quoted = Literal["true", "false"]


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
    file: str


class Task(_Map):
    index: Count
    name: Name
    scoring_program: str
    reference_data: str
    description: str | None = None
    input_data: str | None = None


class Solution(_Map):
    index: Count
    tasks: list[Count]
    path: str
    name: Name | None = None
    description: str | None = None


class Phase(_Map):
    name: Name
    start: Any
    end: Any = None
    tasks: list[Count]
    index: Count | None = None
    description: str | None = None
    max_submissions: Count | None = None
    max_submissions_per_day: Count | None = None
    execution_time_limit: Count | None = None
    public_data: str | None = None
    starting_kit: str | None = None
    auto_migrate_to_this_phase: bool | None = None
    hide_output: bool | None = None
    hide_prediction_output: bool | None = None
    hide_score_output: bool | None = None


class Column(_Map):
    title: Short
    key: Short
    index: Count
    sorting: Literal["asc", "desc"]
    precision: Count
    hidden: bool | None = None
    computation: Literal["avg_rank"] | None = None
    computation_indexes: list[Count] | None = None


class Board(_Map):
    title: Text = Field(max_length=64)
    key: Short
    columns: list[Column]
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
    version: Any
    title: Name
    image: str
    terms: str
    docker_image: Text = Field(max_length=128)
    pages: list[Page]
    tasks: list[Task]
    phases: list[Phase]
    leaderboards: list[Board]
    solutions: list[Solution] | None = None
    description: str | None = None
    queue: str | None = None
    competition_type: Literal["competition", "benchmark"] | None = None
    fact_sheet: dict[str, Question] | None = None
    reward: Name | None = None
    contact_email: Text | None = Field(None, max_length=254)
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
    "tasks": Task,
    "solutions": Solution,
    "phases": Phase,
    "leaderboards": Board,
    "columns": Column,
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
    return (
        f"{where}: {name} is {quote(error['input'])}, but must be " + wanted.replace("'", '"') + "."
    )


def shape_problems(data: Node) -> list[str]:
    """Every key that is unknown, missing or of the wrong kind."""
    try:
        Competition.model_validate(data)
    except ValidationError as problems:
        return [_describe(error) for error in problems.errors()]
    return []
