"""Checking `competition.yaml` for all that Codabench would reject or silently mangle."""

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import chain, pairwise
from pathlib import Path

from PIL import Image

from fairverify.errors import FairverifyError, Notice, quote
from fairverify.io.documents import read_text
from fairverify.io.local.yaml_files import read_yaml
from fairverify.io.paths import Kit
from fairverify.metrics.shapes import SCORES

from .schema import Node, parse_time, shape_problems

IMAGE = "codalab/codalab-legacy:py312"
_LOGO_FORMATS = ("PNG", "JPEG", "GIF", "WEBP")
_SCORE_WORDS = ("accuracy", "positive", "negative")  # the 2020 board had its bias titles swapped
_FOLDER_KEYS = ("scoring_program", "reference_data")
PART_KEYS = (*_FOLDER_KEYS, "input_data", "starting_kit", "public_data", "path")  # or zips


class Manifest:
    """A kit's checked `competition.yaml`."""

    def __init__(self, kit: Kit) -> None:
        self.kit = kit
        self.data = read_yaml(kit.manifest)
        self.warnings: list[Notice] = []
        self.heed(shape_problems(self.data))  # the other checks rely on the shape
        self.heed(_check_links(self), _check_phases(self), _check_board(self), _check_files(self))

    def heed(self, *checks: Iterable[str]) -> None:
        """A check's notices are warnings. Any other text that it yields stops the bundle."""
        findings = list(chain(*checks))
        self.warnings += [text for text in findings if isinstance(text, Notice)]
        if problems := "".join(f"\n- {text}" for text in findings if not isinstance(text, Notice)):
            raise FairverifyError(f"{self.kit.manifest} cannot be bundled:{problems}")

    @property
    def columns(self) -> list[Node]:
        return sorted(self.data["leaderboards"][0]["columns"], key=lambda column: column["index"])

    @property
    def score_columns(self) -> list[Node]:
        """The others are computed from these, by the platform."""
        return [column for column in self.columns if "computation" not in column]

    def task_of(self, phase: Node) -> Node:
        return next(task for task in self.data["tasks"] if task["index"] == phase["tasks"][0])

    def path(self, name: str) -> Path:
        return self.kit.root / name

    @property
    def parts(self) -> list[tuple[Node, str]]:
        """Each place that names a folder or a zip of the kit: the node, and its key."""
        nodes = self.data["tasks"] + self.data["phases"] + self.data.get("solutions", [])
        return [(node, key) for node in nodes for key in PART_KEYS if key in node]

    def add_average_rank(self) -> None:
        if self.columns == self.score_columns:
            board, indexes = self.data["leaderboards"][0], [c["index"] for c in self.columns]
            board["primary_index"] = last = indexes[-1] + 1
            column = {"title": "Average rank", "key": "avg_rank", "index": last, "sorting": "asc"}
            column |= {"precision": 10, "computation": "avg_rank", "computation_indexes": indexes}
            board["columns"].append(column)


def _check_links(manifest: Manifest) -> Iterator[str]:
    data, solutions = manifest.data, manifest.data.get("solutions", [])
    distinct = [(data["tasks"], "index"), (data["phases"], "name"), (solutions, "index")]
    for nodes, key in distinct + [(manifest.columns, key) for key in ("index", "key", "title")]:
        values = [node[key] for node in nodes]
        if len(set(values)) < len(values):
            yield f"Each {key} must differ, but they are {values}."
    indexes = [task["index"] for task in data["tasks"]]
    for node in data["phases"] + solutions:
        if set(node["tasks"]).difference(indexes):
            yield f"tasks: {node['tasks']} must be among the task indexes {indexes}."
    for index in sorted(set(indexes) - {phase["tasks"][0] for phase in data["phases"]}):
        yield f"No phase uses task {index}, but its labels would be uploaded. Remove the task."
    for name, question in data.get("fact_sheet", {}).items():
        if question["key"] != name:
            yield f"fact_sheet, {name}: key must be {name}."
        if question["type"] == "select" and not isinstance(question["selection"], list):
            yield f"fact_sheet, {name}: selection must list the answers."
    if (image := data["docker_image"]) != IMAGE:
        if image.startswith("codalab/codalab-legacy"):
            yield f"docker_image: that image's Python is too old. Use {IMAGE}."
        text = f"docker_image needs Python 3.11 or newer, and the libraries of {IMAGE}."
        yield Notice("other-docker-image", text)


def _check_phases(manifest: Manifest) -> Iterator[str]:
    """It also gives each phase its index, and its times in the form that Codabench reads."""
    phases, times = manifest.data["phases"], []
    for number, phase in enumerate(phases):
        where = f"phase {quote(phase['name'])}"
        if phase.setdefault("index", number) != number:
            yield f"{where}: index must be {number}, its place in the list."
        if "end" not in phase and phase is not phases[-1]:
            yield f"{where}: add end."
        if phase.get("execution_time_limit", 0) > 600:
            text = f"{where}: the shared queue caps execution_time_limit at 600."
            yield Notice("time-limit-capped", text)
        for key in filter(phase.__contains__, ("start", "end")):
            phase[key] = str(time := parse_time(phase[key]))
            times.append((time, f"the {key} of {where}"))
    for (before, first), (after, second) in pairwise(times):
        if before >= after:
            yield f"Make {second} later than {first}."
    if "end" in phases[-1] and time.replace(tzinfo=UTC) < datetime.now(UTC):
        text = "Every phase has ended, so nobody could submit. Check the dates."
        yield Notice("phases-ended", text)


def _check_board(manifest: Manifest) -> Iterator[str]:
    board, scores = manifest.data["leaderboards"][0], manifest.score_columns
    primary, inputs = board.get("primary_index", 0), [column["index"] for column in scores]
    if sorted(column["key"] for column in scores) != sorted(SCORES):
        yield f"columns: the score keys must be {', '.join(SCORES)}."
    if primary not in [column["index"] for column in manifest.columns]:
        yield "primary_index must be a column's index."
    for column in manifest.columns:
        where, key, title = f"column {column['key']}", column["key"], column["title"]
        direction = "desc" if key == "accuracy" else "asc"
        if column["sorting"] != direction:
            yield f"{where}: sorting must be {direction}, or the worst comes first."
        if "computation" in column:
            if column.get("computation_indexes") != inputs:
                yield f"{where}: computation_indexes must be {inputs}."
            if column["index"] != primary:
                yield f"{where}: make it the primary_index, so that it orders the board."
        elif any(word in title.lower() and word not in key for word in _SCORE_WORDS):
            yield f"{where} has the title {quote(title)}, which names another score."
    if board.get("submission_rule") != "Force_Last":
        text = (
            "submission_rule is not Force_Last, so the board may not show a team's last "
            "valid submission."
        )
        yield Notice("not-force-last", text)


def _check_files(manifest: Manifest) -> Iterator[str]:
    data = manifest.data
    for node, key in manifest.parts:
        name, path = node[key], manifest.path(node[key])
        is_zip = path.suffix == ".zip" and path.is_file() and key not in _FOLDER_KEYS
        # The installed scorer stands in for this folder only, so that a slip shows.
        supplied = key == "scoring_program" and Path(name) == Path(key) and not path.exists()
        if not (path.is_dir() or is_zip or supplied):
            yield f"{key}: {name} must be a folder of the kit."
    for name in dict.fromkeys([data["terms"], *(page["file"] for page in data["pages"])]):
        page = read_text(manifest.path(name)) if manifest.path(name).is_file() else ""
        if not page.strip():
            yield f"{name} is missing or empty."
        if page.count("$") > 1:
            text = "Codabench shows text between dollar signs as LaTeX. For money, write USD."
            yield Notice("dollar-signs", text).about(name)
        if "TODO" in page:
            yield Notice("page-unfinished", f"{name} still has a TODO.")
    try:
        with Image.open(manifest.path(data["image"]), formats=_LOGO_FORMATS) as logo:
            logo.load()
    except (OSError, ValueError, SyntaxError):
        yield f"image: {data['image']} must be a PNG, JPEG, GIF or WebP file."
