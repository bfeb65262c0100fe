"""How much work each metric does. The paper leaves most of these unstated."""

from dataclasses import dataclass, fields, replace
from typing import Any

from fairverify import FairverifyError
from fairverify.io.documents import check_keys, is_number


@dataclass(frozen=True)
class Budgets:
    """Distances are L-infinity, in pixel levels from 0 to 255."""

    robustness_images: int = 512
    augmix_severity: int = 3
    epsilon: float = 2.0
    pgd_steps: int = 10
    clever_images: int = 16
    clever_batches: int = 10
    clever_radius: float = 8.0
    privacy_images: int = 2000
    substitute: str = "resnet18.a1_in1k"  # the attacker's timm model
    substitute_pretrained: bool = True
    substitute_epochs: int = 5
    explained_images: int = 512
    sensitivity_samples: int = 10
    sensitivity_radius: float = 2.0
    faithfulness_subsets: int = 20
    faithfulness_subset_size: int = 224

    def changed(self, values: dict[str, Any], where: object) -> "Budgets":
        kinds = {field.name: field.type for field in fields(self)}
        check_keys(values, kinds, where)
        for key, value in values.items():
            least = (
                3
                if key in ("faithfulness_subsets", "clever_batches")
                else 4
                if key.endswith("_images") and key != "clever_images"
                else 0
            )
            fits = (
                type(value) is kinds[key]
                if kinds[key] in (str, bool)
                else is_number(value)
                and value > 0
                and value >= least
                and (kinds[key] is float or type(value) is int)
            )
            if not fits or (key == "augmix_severity" and value > 10):
                raise FairverifyError(
                    f"{where}: {key} cannot be {value!r}. Give a value like its default, "
                    f"{getattr(Budgets, key)!r}."
                )
        return replace(self, **values)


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
