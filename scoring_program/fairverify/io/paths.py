"""Where things are in a kit."""

import os
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
PHASES = ("dev", "test")
RESERVE = "reserve"  # the people of the final, whom no team ever sees
SPLITS = ("train", *PHASES, RESERVE)
BATCHES = "batches.json"  # which of the reserve's images go into each run
PREDICTIONS, EMBEDDINGS = "predictions.csv", "embeddings.npz"  # a submission holds one
# The files of one phase's reference.
IMAGES, PAIRS, PROTOCOL, BASELINE = "images.csv", "pairs.csv", "protocol.json", "baseline.json"
TRAINING = "train_annotations.csv"
WITHDRAWN, POOLING = "withdrawn.csv", "templates.csv"
RULES, FAILED = "phase.json", "failed.json"
SPLIT_RECORD = "split.json"  # marks a reference that `split` made, which no adversary sees
REFERENCE_FILES = (IMAGES, PAIRS, PROTOCOL, BASELINE, WITHDRAWN, POOLING, RULES)
BLIND_TEMPLATE = "template.csv"  # what the platform gets in place of a blind phase's labels


def files_in(folder: Path) -> dict[str, Path]:
    """By their names in lower case: a file named Phase.JSON must not be ignored on Linux alone."""
    return {path.name.lower(): path for path in sorted(folder.glob("*"))}


class Kit:
    """The folder that `fairverify build` writes."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.manifest = root / "competition.yaml"
        self.pages = root / "pages"
        self.errata = self.pages / "errata.md"
        self.scoring_program = root / "scoring_program"
        self.references = root / "reference_data"
        self.photos = root / "images"
        self.starting_kit = root / "starting_kit"
        self.training_annotations = self.starting_kit / TRAINING
        self.sample_submission = self.starting_kit / "sample_submission.zip"
        self.fact_sheet = self.starting_kit / "fact_sheet.md"
        self.private = root / "private"  # for the organizer alone: it is never bundled
        self.reserve = self.private / RESERVE
        self.key = self.private / "key.csv"
        self.build_record = self.private / "build.json"
        self.amendments = self.private / "amendments"
        self.baseline_run = self.private / "baseline"

    @classmethod
    def demo(cls) -> "Kit":
        """The copy inside an installed wheel, or else the root of the checkout."""
        return cls(PACKAGE / "_kit" if (PACKAGE / "_kit").is_dir() else PACKAGE.parents[1])

    @classmethod
    def around(cls, reference: Path) -> "Kit | None":
        """The kit that a reference belongs to, if it lies in one."""
        given = Path(os.path.abspath(reference))
        if given == cls(given.parent.parent).reserve:  # private/ may be a link to a safer disk
            return cls(given.parent.parent.resolve())
        folder = reference.resolve()
        kit = cls(folder.parent.parent)
        return kit if folder in (kit.references / folder.name, kit.reserve) else None

    @property
    def scored_splits(self) -> list[str]:
        """Every split that has a reference."""
        names = sorted(path.parent.name for path in self.references.glob(f"*/{PAIRS}"))
        return names + [RESERVE] * self.reserve.is_dir()

    def reference(self, phase: str) -> Path:
        return self.reserve if phase == RESERVE else self.references / phase

    def photos_of(self, split: str) -> Path:
        return self.reserve / "images" if split == RESERVE else self.photos / split

    def template(self, phase: str) -> Path:
        return self.starting_kit / f"template_{phase}.csv"

    def baseline_entry(self, phase: str) -> Path:
        return self.baseline_run / f"submission_{phase}.zip"
