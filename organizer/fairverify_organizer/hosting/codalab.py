"""The CodaLab v1 form of a checked manifest. CodaLab aborts on any key that it does not know."""

import re
from datetime import datetime, timedelta
from itertools import pairwise

from fairverify.errors import Notice, quote

from .manifest import DATE, PART_KEYS, Manifest
from .schema import Node

_UNLIMITED = 999_999  # 0 means "no limit" on Codabench, but "none allowed" here
_PAGES = ("overview", "evaluation", "data", "terms")
_LOST = ("fact_sheet", "solutions", "queue", "reward", "contact_email", "auto_run_submissions")


def _as_html(manifest: Manifest, pages: dict[str, bytes]) -> dict[str, bytes]:
    import markdown

    sources = {
        re.sub(r"\W+", "_", page["title"].lower()): page["file"] for page in manifest.data["pages"]
    }
    sources["terms"] = manifest.data["terms"]
    for name in _PAGES:
        manifest.require(
            name in sources, f"CodaLab needs a page with the title {name.capitalize()}."
        )
    return {
        name: markdown.markdown(pages[file].decode(), extensions=["tables", "fenced_code"]).encode()
        for name, file in sources.items()
    }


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


def _phase(manifest: Manifest, number: int, phase: Node) -> Node:
    description, task = phase.get("description", ""), manifest.task_of(phase)
    manifest.require(
        len(phase["name"]) <= 50 and len(description) <= 1000,
        "CodaLab allows a phase's name 50 characters, and its description 1,000.",
    )
    return {
        "phasenumber": number,
        "label": phase["name"],
        "description": description,
        "start_date": datetime.strptime(phase["start"], DATE),
        "is_scoring_only": True,
        "max_submissions": phase.get("max_submissions", 100) or _UNLIMITED,
        "max_submissions_per_day": phase.get("max_submissions_per_day", 5) or _UNLIMITED,
        "execution_time_limit": phase.get("execution_time_limit", 600),
        "leaderboard_management_mode": "hide_results" if phase.get("hide_output") else "default",
        **{key: node[key] for node in (task, phase) for key in PART_KEYS if key in node},
    }


def convert(manifest: Manifest, pages: dict[str, bytes]) -> tuple[Node, dict[str, bytes]]:
    """The definition, and its HTML pages. Paths must already name the bundle's files."""
    data, pages = manifest.data, _as_html(manifest, pages)
    manifest.require(len(data["title"]) <= 100, "CodaLab allows a title of 100 characters at most.")
    phases = {n: _phase(manifest, n, phase) for n, phase in enumerate(data["phases"], 1)}
    manifest.stop_on_problems()
    for phase, following in pairwise(data["phases"]):
        end, start = (datetime.strptime(t, DATE) for t in (phase["end"], following["start"]))
        if start - end > timedelta(minutes=1):
            text = (
                f"CodaLab keeps a phase open until the next starts, so {quote(phase['name'])} will "
                f"end on {start}, and not on {end}."
            )
            manifest.warnings.append(Notice("phase-stays-open", text))
    if lost := [key for key in _LOST if data.get(key, True) is not True]:
        text = f"CodaLab has no equivalent of {', '.join(lost)}, so that is left out."
        manifest.warnings.append(Notice("settings-left-out", text))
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
        "html": {name: f"page_{number}.html" for number, name in enumerate(pages)},
        "phases": phases,
        "leaderboard": _leaderboard(manifest),
    }
    if "end" in data["phases"][-1]:
        definition["end_date"] = datetime.strptime(data["phases"][-1]["end"], DATE)
    return definition, {definition["html"][name]: html for name, html in pages.items()}
