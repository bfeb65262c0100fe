"""How much work each metric does. The paper leaves most of these unstated."""

from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field, StrictBool, TypeAdapter, ValidationError

from fairverify import FairverifyError
from fairverify.io.documents import check_keys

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
