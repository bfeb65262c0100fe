"""Checking `competition.yaml` for all that Codabench would reject or silently mangle."""

import re
import uuid
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

from fairverify.errors import FairverifyError, quote
from fairverify.io.documents import read_text, read_yaml
from fairverify.io.paths import Kit
from fairverify.metrics.shapes import SCORES

from .schema import Node, shape_problems

IMAGE = "codalab/codalab-legacy:py312"
DATE = "%Y-%m-%d %H:%M:%S"
_PART_KEYS = (
    "scoring_program",
    "reference_data",
    "input_data",
    "starting_kit",
    "public_data",
    "path",
)


class Manifest:
    """A kit's checked `competition.yaml`."""

    def __init__(self, kit: Path) -> None:
        self.kit, self.file = kit, Kit(kit).manifest
        self.data = read_yaml(self.file)
        self.problems: list[str] = []
        self.warnings: list[str] = []
        # Each stage relies on the one before it.
        for stage in (self._check_shape, self._check_meaning):
            stage()
            self.stop_on_problems()

    def stop_on_problems(self) -> None:
        if self.problems:
            raise FairverifyError(
                f"{self.file} cannot be bundled:" + "".join(f"\n- {p}" for p in self.problems)
            )

    def require(self, condition: object, problem: str) -> None:
        if not condition:
            self.problems.append(problem)

    @property
    def columns(self) -> list[Node]:
        return sorted(self.data["leaderboards"][0]["columns"], key=lambda column: column["index"])

    def task_of(self, phase: Node) -> Node:
        return next(task for task in self.data["tasks"] if task["index"] == phase["tasks"][0])

    def path(self, name: str) -> Path:
        return self.kit / name

    @property
    def parts(self) -> list[tuple[Node, str]]:
        """Each place that names a folder or a zip of the kit: the node, and its key."""
        nodes = self.data["tasks"] + self.data["phases"] + self.data.get("solutions", [])
        return [(node, key) for node in nodes for key in _PART_KEYS if key in node]

    def _check_shape(self) -> None:
        self.problems += shape_problems(self.data)
        version = self.data.get("version", 2)
        self.require(type(version) is int and version == 2, "top level: version must be 2.")
        self.stop_on_problems()
        self.require(self.data["phases"], "phases: add one.")
        self.require(
            len(self.data["leaderboards"]) == 1,
            "leaderboards: keep exactly one. Every phase uses the first.",
        )

    def _check_meaning(self) -> None:
        data = self.data
        for nodes, key in (
            (data["tasks"], "index"),
            (data["phases"], "name"),
            (data.get("solutions", []), "index"),
            (self.columns, "index"),
            (self.columns, "key"),
            (self.columns, "title"),
        ):
            values = [node[key] for node in nodes]
            self.require(
                len(set(values)) == len(values), f"Each {key} must differ, but they are {values}."
            )
        indexes = [task["index"] for task in data["tasks"]]
        for node in data["phases"] + data.get("solutions", []):
            self.require(
                all(index in indexes for index in node["tasks"]),
                f"tasks: {node['tasks']} must be among the task indexes {indexes}.",
            )
        for index in sorted(set(indexes) - {i for phase in data["phases"] for i in phase["tasks"]}):
            self.problems.append(
                f"No phase uses task {index}, but its labels would be uploaded. Remove the task."
            )
        for name, question in data.get("fact_sheet", {}).items():
            self.require(question["key"] == name, f"fact_sheet, {name}: key must be {name}.")
            self.require(
                question["type"] != "select" or isinstance(question["selection"], list),
                f"fact_sheet, {name}: selection must list the answers.",
            )
        self.require(
            re.fullmatch(r"[^@\s]+@[^@\s]+\.[^@\s]+", data.get("contact_email", "a@b.c")),
            "contact_email is not an address.",
        )
        try:
            uuid.UUID(data.get("queue", "0" * 32))
        except ValueError:
            self.problems.append("queue must be the UUID of a queue.")
        if data["docker_image"] != IMAGE:
            self.require(
                not data["docker_image"].startswith("codalab/codalab-legacy"),
                f"docker_image: that image's Python is too old. Use {IMAGE}.",
            )
            self.warnings.append(
                f"docker_image needs Python 3.11 or newer, and the libraries of {IMAGE}."
            )
        self._check_phases()
        self._check_board()
        self._check_files()

    def _check_phases(self) -> None:
        phases, times = self.data["phases"], []
        for number, phase in enumerate(phases):
            where = f"phase {quote(phase['name'])}"
            self.require(
                phase.setdefault("index", number) == number,
                f"{where}: index must be {number}, its place in the list.",
            )
            self.require(len(phase["tasks"]) == 1, f"{where}: give it exactly one task.")
            self.require("end" in phase or phase is phases[-1], f"{where}: add end.")
            self.require(
                phase.get("execution_time_limit", 1),
                f"{where}: execution_time_limit must be above 0.",
            )
            self.require(
                not phase.get("auto_migrate_to_this_phase"),
                f"{where}: remove auto_migrate_to_this_phase. It would score old entries on "
                "new pairs.",
            )
            if phase.get("execution_time_limit", 0) > 600:
                self.warnings.append(f"{where}: the shared queue caps execution_time_limit at 600.")
            for key in ("start", "end"):
                if isinstance(phase.get(key), str):  # ISO 8601's T and Z say nothing new
                    phase[key] = phase[key].replace("T", " ", 1).removesuffix("Z")
                try:
                    if key in phase:
                        times.append((datetime.strptime(phase[key], DATE), f"the {key} of {where}"))
                except (TypeError, ValueError):
                    self.problems.append(
                        f'{where}: write {key} in UTC and in quotes, like "2027-04-30 23:59:59". '
                        "Codabench drops an unquoted time, and any offset."
                    )
        for (before, first), (after, second) in pairwise(times):
            self.require(before < after, f"Make {second} later than {first}.")
        if times and "end" in phases[-1] and times[-1][0].replace(tzinfo=UTC) < datetime.now(UTC):
            self.warnings.append("Every phase has ended, so nobody could submit. Check the dates.")

    def _check_board(self) -> None:
        board = self.data["leaderboards"][0]
        scores = [column for column in self.columns if "computation" not in column]
        self.require(
            sorted(c["key"] for c in scores) == sorted(SCORES),
            f"columns: the score keys must be {', '.join(SCORES)}.",
        )
        self.require(
            board.get("primary_index", 0) in [c["index"] for c in self.columns],
            "primary_index must be a column's index.",
        )
        for column in self.columns:
            where, title = f"column {column['key']}", column["title"].lower()
            self.require(column["precision"] == 10, f"{where}: precision must be 10.")
            self.require(not column.get("hidden"), f"{where}: hidden must be false.")
            direction = "desc" if column["key"] == "accuracy" else "asc"
            self.require(
                column["sorting"] == direction,
                f"{where}: sorting must be {direction}, or the worst comes first.",
            )
            if "computation" in column:
                inputs = sorted(c["index"] for c in scores)
                self.require(
                    column.get("computation_indexes") == inputs,
                    f"{where}: computation_indexes must be {inputs}.",
                )
                self.require(
                    board.get("primary_index", 0) == column["index"],
                    f"{where}: make it the primary_index, so that it orders the board.",
                )
            else:  # the 2020 leaderboard had its two bias titles swapped
                wrong = [
                    word
                    for word in ("accuracy", "positive", "negative")
                    if word in title and word not in column["key"]
                ]
                self.require(
                    not wrong,
                    f"{where} has the title {quote(column['title'])}, which names another score.",
                )
        if board.get("submission_rule") != "Force_Last":
            self.warnings.append(
                "submission_rule is not Force_Last, so the board may not show a team's last "
                "valid submission."
            )

    def _check_files(self) -> None:
        from PIL import Image

        data = self.data
        texts = dict.fromkeys([data["terms"], *(page["file"] for page in data["pages"])])
        parts = [(key, node[key]) for node, key in self.parts]
        for name in [data["image"], *texts, *(name for _, name in parts)]:
            inside = (
                Path(name).parts and not Path(name).is_absolute() and ".." not in Path(name).parts
            )
            self.require(inside, f"{quote(name)} must be a relative path inside the kit.")
        self.stop_on_problems()
        for key, name in parts:
            path = self.path(name)
            is_zip = (
                path.suffix == ".zip"
                and path.is_file()
                and key not in ("reference_data", "scoring_program")
            )
            # The installed scorer stands in for this folder only, so that a slip shows.
            supplied = key == "scoring_program" and Path(name) == Path(key) and not path.exists()
            self.require(
                path.is_dir() or is_zip or supplied, f"{key}: {name} must be a folder of the kit."
            )
        for name in texts:
            text = read_text(self.path(name)) if self.path(name).is_file() else ""
            self.require(text.strip(), f"{name} is missing or empty.")
            if text.count("$") > 1:
                self.warnings.append(
                    f"{name}: Codabench shows text between dollar signs as LaTeX. For money, "
                    "write USD."
                )
            if "TODO" in text:
                self.warnings.append(f"{name} still has a TODO.")
        try:
            with Image.open(
                self.path(data["image"]), formats=("PNG", "JPEG", "GIF", "WEBP")
            ) as logo:
                logo.load()
        except (OSError, ValueError, SyntaxError):
            self.problems.append(f"image: {data['image']} must be a PNG, JPEG, GIF or WebP file.")

    def add_average_rank(self) -> None:
        if not any("computation" in column for column in self.columns):
            board, indexes = self.data["leaderboards"][0], [c["index"] for c in self.columns]
            board["primary_index"] = indexes[-1] + 1
            board["columns"].append(
                {
                    "title": "Average rank",
                    "key": "avg_rank",
                    "index": indexes[-1] + 1,
                    "sorting": "asc",
                    "precision": 10,
                    "computation": "avg_rank",
                    "computation_indexes": indexes,
                }
            )
