"""Where things are in a kit."""

import os
from dataclasses import dataclass
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
PHASES = ("dev", "test")
RESERVE = "reserve"  # the people of the final, whom no team ever sees
SPLITS = ("train", *PHASES, RESERVE)
BATCHES = "batches.json"  # which of the reserve's images go into each run
# The files of one phase's reference.
IMAGES, PAIRS, PROTOCOL, BASELINE = "images.csv", "pairs.csv", "protocol.json", "baseline.json"
TRAINING = "train_annotations.csv"
WITHDRAWN, POOLING = "withdrawn.csv", "templates.csv"
RULES, FAILED = "phase.json", "failed.json"
SPLIT_RECORD = "split.json"  # marks a reference that `split` made, which no adversary sees
REFERENCE_FILES = (IMAGES, PAIRS, PROTOCOL, BASELINE, WITHDRAWN, POOLING, RULES)
BLIND_TEMPLATE = "template.csv"  # what the platform gets in place of a blind phase's labels


def earlier_states(reference: Path) -> list[Path]:
    """The reference as it was before each amendment, oldest first."""
    found = [path for path in reference.glob("earlier/*") if path.name.isdecimal()]
    return sorted(found, key=lambda path: int(path.name))


@dataclass(frozen=True)
class Kit:
    """The folder that `fairverify build` writes."""

    root: Path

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
    def manifest(self) -> Path:
        return self.root / "competition.yaml"

    @property
    def pages(self) -> Path:
        return self.root / "pages"

    @property
    def scoring_program(self) -> Path:
        return self.root / "scoring_program"

    @property
    def references(self) -> Path:
        return self.root / "reference_data"

    def reference(self, phase: str) -> Path:
        return self.reserve if phase == RESERVE else self.references / phase

    @property
    def reserve(self) -> Path:
        return self.private / RESERVE

    @property
    def scored_splits(self) -> list[str]:
        """Every split that has a reference."""
        names = sorted(path.parent.name for path in self.references.glob(f"*/{PAIRS}"))
        return names + [RESERVE] * self.reserve.is_dir()

    @property
    def photos(self) -> Path:
        return self.root / "images"

    def photos_of(self, split: str) -> Path:
        return self.reserve / "images" if split == RESERVE else self.photos / split

    @property
    def starting_kit(self) -> Path:
        return self.root / "starting_kit"

    def template(self, phase: str) -> Path:
        return self.starting_kit / f"template_{phase}.csv"

    @property
    def training_annotations(self) -> Path:
        return self.starting_kit / TRAINING

    @property
    def sample_submission(self) -> Path:
        return self.starting_kit / "sample_submission.zip"

    @property
    def fact_sheet(self) -> Path:
        return self.starting_kit / "fact_sheet.md"

    @property
    def private(self) -> Path:
        """For the organizer alone: it is never bundled."""
        return self.root / "private"

    @property
    def key(self) -> Path:
        return self.private / "key.csv"

    @property
    def build_record(self) -> Path:
        return self.private / "build.json"

    @property
    def amendments(self) -> Path:
        return self.private / "amendments"

    @property
    def errata(self) -> Path:
        return self.pages / "errata.md"

    def baseline_entry(self, phase: str) -> Path:
        return self.baseline_run / f"submission_{phase}.zip"

    @property
    def baseline_run(self) -> Path:
        return self.private / "baseline"
