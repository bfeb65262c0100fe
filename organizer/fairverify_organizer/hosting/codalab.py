"""The CodaLab v1 form of a checked manifest. CodaLab aborts on any key that it does not know."""

import re
from collections.abc import Iterator
from datetime import timedelta
from functools import partial
from itertools import pairwise

import markdown

from fairverify.errors import Notice, quote

from .manifest import PART_KEYS, Manifest
from .schema import Node, parse_time

_UNLIMITED = 999_999  # 0 means "no limit" on Codabench, but "none allowed" here
_PAGES = ("overview", "evaluation", "data", "terms")
_LOST = ("fact_sheet", "solutions", "queue", "reward", "contact_email", "auto_run_submissions")


def _check(data: Node, pages: dict[str, str]) -> Iterator[str]:
    for name in _PAGES:
        if name not in pages:
            yield f"CodaLab needs a page with the title {name.capitalize()}."
    if len(data["title"]) > 100:
        yield "CodaLab allows a title of 100 characters at most."
    for phase in data["phases"]:
        if len(phase["name"]) > 50 or len(phase.get("description", "")) > 1000:
            yield "CodaLab allows a phase's name 50 characters, and its description 1,000."
    for phase, following in pairwise(data["phases"]):
        end, start = parse_time(phase["end"]), parse_time(following["start"])
        if start - end > timedelta(minutes=1):
            text = (
                f"CodaLab keeps a phase open until the next starts, so {quote(phase['name'])} will "
                f"end on {start}, and not on {end}."
            )
            yield Notice("phase-stays-open", text)
    if lost := [key for key in _LOST if data.get(key, True) is not True]:
        text = f"CodaLab has no equivalent of {', '.join(lost)}, so that is left out."
        yield Notice("settings-left-out", text)


def _leaderboard(manifest: Manifest) -> Node:
    board = {"label": "Results", "rank": 1}
    # Exports put computed columns last whatever their rank, so keep both orders alike.
    scores = manifest.score_columns
    computed = [column for column in manifest.columns if column not in scores]
    primary = manifest.data["leaderboards"][0].get("primary_index", 0)
    columns: Node = {}
    for rank, column in enumerate(scores + computed, 1):
        columns[column["key"]] = entry = {
            "leaderboard": dict(board),
            "label": column["title"],
            "rank": rank,
            "sort": column["sorting"],
            "numeric_format": 10,
        }
        if column in computed:
            entry["computed"] = {"operation": "Avg", "fields": ", ".join(c["key"] for c in scores)}
        if column["index"] == primary:
            entry["selection_default"] = 1
    return {"leaderboards": {"Results": board}, "columns": columns}


def _phase(number: int, phase: Node, task: Node) -> Node:
    return {
        "phasenumber": number,
        "label": phase["name"],
        "description": phase.get("description", ""),
        "start_date": parse_time(phase["start"]),
        "is_scoring_only": True,
        "max_submissions": phase.get("max_submissions", 100) or _UNLIMITED,
        "max_submissions_per_day": phase.get("max_submissions_per_day", 5) or _UNLIMITED,
        "execution_time_limit": phase.get("execution_time_limit", 600),
        "leaderboard_management_mode": "hide_results" if phase.get("hide_output") else "default",
        **{key: node[key] for node in (task, phase) for key in PART_KEYS if key in node},
    }


def convert(manifest: Manifest, pages: dict[str, bytes]) -> tuple[Node, dict[str, bytes]]:
    """The definition, and its HTML pages. Paths must already name the bundle's files."""
    data = manifest.data
    files = {re.sub(r"\W+", "_", page["title"].lower()): page["file"] for page in data["pages"]}
    files["terms"] = data["terms"]
    manifest.heed(_check(data, files))
    phases = {n: _phase(n, p, manifest.task_of(p)) for n, p in enumerate(data["phases"], 1)}
    html = {name: f"page_{number}.html" for number, name in enumerate(files)}
    forced = data["leaderboards"][0].get("submission_rule", "Add").startswith("Force")
    definition = {
        "title": data["title"],
        "description": data.get("description", ""),
        "image": data["image"],
        "competition_docker_image": data["docker_image"],
        "has_registration": not data.get("registration_auto_approve", False),
        "force_submission_to_leaderboard": forced,
        "disallow_leaderboard_modifying": forced,
        "enable_detailed_results": data.get("enable_detailed_results", False),
        "enable_forum": data.get("forum_enabled", True),
        "html": html,
        "phases": phases,
        "leaderboard": _leaderboard(manifest),
    }
    if "end" in data["phases"][-1]:
        definition["end_date"] = parse_time(data["phases"][-1]["end"])
    render = partial(markdown.markdown, extensions=["tables", "fenced_code"])
    return definition, {html[name]: render(pages[files[name]].decode()).encode() for name in files}
