"""What the user chooses: a recipe, an audit's options, and limits, weights and budgets."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, StrictBool, TypeAdapter, ValidationError

from fairverify import FairverifyError
from fairverify.io.documents import check_format, check_keys, is_number
from fairverify.io.local.yaml_files import read_yaml
from fairverify.io.outputs import PathLike

from .catalogue import DIMENSIONS, METRICS

SCALES = ("theoretical", "practical")
_PARTS = ("limits", "weights", "budgets")
Count = Annotated[int, Field(strict=True, gt=0)]
Distance = Annotated[float, Field(strict=True, gt=0, lt=1e300)]


@dataclass(frozen=True)
class Budgets:
    """Distances are L-infinity, in pixel levels from 0 to 255."""

    robustness_images: Annotated[Count, Field(ge=4)] = 512
    augmix_severity: Annotated[Count, Field(le=10)] = 3
    epsilon: Distance = 2.0
    pgd_steps: Count = 10
    clever_images: Count = 16
    clever_batches: Annotated[Count, Field(ge=3)] = 10
    clever_radius: Distance = 8.0
    privacy_images: Annotated[Count, Field(ge=4)] = 2000
    substitute: str = "resnet18.a1_in1k"  # the attacker's timm model
    substitute_pretrained: StrictBool = True
    substitute_epochs: Count = 5
    explained_images: Annotated[Count, Field(ge=4)] = 512
    sensitivity_samples: Count = 10
    sensitivity_radius: Distance = 2.0
    faithfulness_subsets: Annotated[Count, Field(ge=3)] = 20
    faithfulness_subset_size: Count = 224

    def changed(self, values: dict[str, Any], where: object) -> "Budgets":
        check_keys(values, vars(self), where)
        try:
            return TypeAdapter(Budgets).validate_python(vars(self) | values)
        except ValidationError as problem:
            key = str(problem.errors()[0]["loc"][0])
            raise FairverifyError(
                f"{where}: {key} cannot be {values[key]!r}. Give a value like its default, "
                f"{getattr(Budgets, key)!r}."
            ) from None


QUICK = Budgets(
    robustness_images=96,
    pgd_steps=5,
    clever_images=4,
    clever_batches=5,
    privacy_images=200,
    substitute_epochs=2,
    explained_images=32,
    sensitivity_samples=4,
    faithfulness_subsets=10,
)


@dataclass(frozen=True)
class ClassifierRecipe:
    dataset: str
    target: str
    sensitive: str | None
    multi_valued: bool
    model: str
    pretrained: bool
    size: int
    batch_size: int
    lr: float
    patience: int
    epochs: int
    seed: int


def _limits(name: str, ends: object, path: object) -> tuple[float, float]:
    if (
        not isinstance(ends, dict)
        or set(ends) != {"best", "worst"}
        or not all(map(is_number, ends.values()))
        or ends["best"] == ends["worst"]
    ):
        raise FairverifyError(
            f"{path}: write the limits of {name} as two different numbers, like "
            f"{{best: 0, worst: 0.1}}."
        )
    if (ends["best"] > ends["worst"]) != METRICS[name].higher_is_better:
        better = "higher" if METRICS[name].higher_is_better else "lower"
        raise FairverifyError(f"{path}: for {name}, {better} is better. Swap its best and worst.")
    return ends["best"], ends["worst"]


@dataclass(frozen=True)
class Config:
    path: PathLike | None
    scale: str  # whose limits hold, where `limits` has none
    limits: dict[str, tuple[float, float]]
    weights: dict[str, float]  # of metrics and of dimensions
    budgets: dict[str, Any]

    @classmethod
    def load(cls, path: PathLike | None, scale: str) -> "Config":
        if scale not in SCALES:
            raise FairverifyError("limits must be 'theoretical' or 'practical'.")
        given = read_yaml(Path(path)) if path else {}
        check_format(given, path)
        check_keys(given, ("format", *_PARTS), path)
        limits, weights, budgets = (given.get(part) or {} for part in _PARTS)
        if not all(isinstance(part, dict) for part in (limits, weights, budgets)):
            raise FairverifyError(
                f"{path}: limits, weights and budgets must each map names to values."
            )
        check_keys(limits, METRICS, f"{path}, limits")
        check_keys(weights, [*METRICS, *DIMENSIONS], f"{path}, weights")
        limits = {name: _limits(name, ends, path) for name, ends in limits.items()}
        Budgets().changed(budgets, path)
        for name, weight in weights.items():
            if not is_number(weight) or weight < 0:
                raise FairverifyError(
                    f"{path}: the weight of {name} must be a number of 0 or more."
                )
        return cls(path, scale, limits, weights, budgets)


@dataclass(frozen=True, kw_only=True)
class AuditOptions:
    name: str | None = None
    runs: int | None = None
    quick: bool = False
    seed: int = 0
    skip: Collection[str] = ()
    limits: str = "theoretical"
    config: PathLike | None = None
    examples: bool = True
    device: str = "auto"

    def __post_init__(self) -> None:
        if self.runs is not None and self.runs < 1:
            raise FairverifyError("runs must be 1 or more.")

    @property
    def folder(self) -> str:
        return "audit-quick" if self.quick else "audit"

    def named_after(self, run: Path) -> "AuditOptions":
        return replace(self, name=self.name or run.resolve().name)

    def metrics(self) -> list[str]:
        """Those that are not skipped, by their name or by their dimension."""
        skip = [self.skip] if isinstance(self.skip, str) else self.skip
        check_keys(skip, [*METRICS, *DIMENSIONS], "skip")
        return [name for name in METRICS if {name, METRICS[name].dimension}.isdisjoint(skip)]
