"""Checking `competition.yaml` for all that Codabench would reject or silently mangle."""

from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

from PIL import Image

from fairverify.errors import FairverifyError, Notice, quote
from fairverify.io.documents import read_text
from fairverify.io.local.yaml_files import read_yaml
from fairverify.io.paths import Kit
from fairverify.metrics.shapes import SCORES

from .schema import Node, shape_problems

IMAGE = "codalab/codalab-legacy:py312"
DATE = "%Y-%m-%d %H:%M:%S"
_LOGO_FORMATS = ("PNG", "JPEG", "GIF", "WEBP")
_FOLDER_KEYS = ("scoring_program", "reference_data")
PART_KEYS = (*_FOLDER_KEYS, "input_data", "starting_kit", "public_data", "path")  # or zips


class Manifest:
    """A kit's checked `competition.yaml`."""

    def __init__(self, kit: Path) -> None:
        self.kit, self.file = kit, Kit(kit).manifest
        self.data = read_yaml(self.file)
        self.problems = shape_problems(self.data)
        self.warnings: list[Notice] = []
        self.stop_on_problems()  # the other checks rely on the shape
        self._check_links()
        self._check_image()
        self._check_phases()
        self._check_board()
        self._check_files()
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

    @property
    def score_columns(self) -> list[Node]:
        """The others are computed from these, by the platform."""
        return [column for column in self.columns if "computation" not in column]

    def task_of(self, phase: Node) -> Node:
        return next(task for task in self.data["tasks"] if task["index"] == phase["tasks"][0])

    def path(self, name: str) -> Path:
        return self.kit / name

    @property
    def parts(self) -> list[tuple[Node, str]]:
        """Each place that names a folder or a zip of the kit: the node, and its key."""
        nodes = self.data["tasks"] + self.data["phases"] + self.data.get("solutions", [])
        return [(node, key) for node in nodes for key in PART_KEYS if key in node]

    def _check_links(self) -> None:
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

    def _check_image(self) -> None:
        if (image := self.data["docker_image"]) != IMAGE:
            self.require(
                not image.startswith("codalab/codalab-legacy"),
                f"docker_image: that image's Python is too old. Use {IMAGE}.",
            )
            text = f"docker_image needs Python 3.11 or newer, and the libraries of {IMAGE}."
            self.warnings.append(Notice("other-docker-image", text))

    def _check_phases(self) -> None:
        phases, times = self.data["phases"], []
        for number, phase in enumerate(phases):
            where = f"phase {quote(phase['name'])}"
            self.require(
                phase.setdefault("index", number) == number,
                f"{where}: index must be {number}, its place in the list.",
            )
            self.require("end" in phase or phase is phases[-1], f"{where}: add end.")
            if phase.get("execution_time_limit", 0) > 600:
                text = f"{where}: the shared queue caps execution_time_limit at 600."
                self.warnings.append(Notice("time-limit-capped", text))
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
            text = "Every phase has ended, so nobody could submit. Check the dates."
            self.warnings.append(Notice("phases-ended", text))

    def _check_board(self) -> None:
        board = self.data["leaderboards"][0]
        scores, primary = self.score_columns, board.get("primary_index", 0)
        self.require(
            sorted(c["key"] for c in scores) == sorted(SCORES),
            f"columns: the score keys must be {', '.join(SCORES)}.",
        )
        self.require(
            primary in [c["index"] for c in self.columns],
            "primary_index must be a column's index.",
        )
        for column in self.columns:
            where, title = f"column {column['key']}", column["title"].lower()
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
                    primary == column["index"],
                    f"{where}: make it the primary_index, so that it orders the board.",
                )
            else:  # the 2020 leaderboard had its two bias titles swapped
                named = (word for word in ("accuracy", "positive", "negative") if word in title)
                self.require(
                    all(word in column["key"] for word in named),
                    f"{where} has the title {quote(column['title'])}, which names another score.",
                )
        if board.get("submission_rule") != "Force_Last":
            text = (
                "submission_rule is not Force_Last, so the board may not show a team's last "
                "valid submission."
            )
            self.warnings.append(Notice("not-force-last", text))

    def _check_files(self) -> None:
        data = self.data
        for node, key in self.parts:
            name, path = node[key], self.path(node[key])
            is_zip = path.suffix == ".zip" and path.is_file() and key not in _FOLDER_KEYS
            # The installed scorer stands in for this folder only, so that a slip shows.
            supplied = key == "scoring_program" and Path(name) == Path(key) and not path.exists()
            self.require(
                path.is_dir() or is_zip or supplied, f"{key}: {name} must be a folder of the kit."
            )
        for name in dict.fromkeys([data["terms"], *(page["file"] for page in data["pages"])]):
            page = read_text(self.path(name)) if self.path(name).is_file() else ""
            self.require(page.strip(), f"{name} is missing or empty.")
            if page.count("$") > 1:
                text = "Codabench shows text between dollar signs as LaTeX. For money, write USD."
                self.warnings.append(Notice("dollar-signs", text).about(name))
            if "TODO" in page:
                self.warnings.append(Notice("page-unfinished", f"{name} still has a TODO."))
        try:
            with Image.open(self.path(data["image"]), formats=_LOGO_FORMATS) as logo:
                logo.load()
        except (OSError, ValueError, SyntaxError):
            self.problems.append(f"image: {data['image']} must be a PNG, JPEG, GIF or WebP file.")

    def add_average_rank(self) -> None:
        if self.columns == self.score_columns:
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
