"""The four explainability metrics, on gradient saliency maps, a batch at a time.

Each function returns one value for each image. A value that is undefined is NaN.
"""

import numpy as np
import torch
from captum.attr import Saliency
from torch import Tensor, nn

from fairverify.metrics.arrays import Array

from ..scoring.config import Budgets
from ..targets.cases import Cases, UndefinedError, Values

_WINDOW = 7
_PASS_VALUES = 1_250_000


def saliency(model: nn.Module, x: Tensor, target: Tensor) -> Tensor:
    """The size of the target logit's gradient, summed over colours: (N, 1, H, W)."""
    maps = Saliency(model).attribute(x.detach().requires_grad_(), target=target, abs=True)
    return maps.sum(1, keepdim=True)


def _copies(x: Tensor, total: int) -> list[int]:
    """How many altered copies of a batch go in each pass. Small images leave a pass underused."""
    most = max(_PASS_VALUES // x.numel(), 1)
    return [min(most, total - start) for start in range(0, total, most)]


def max_sensitivity(
    model: nn.Module, x: Tensor, target: Tensor, maps: Tensor, budgets: Budgets
) -> Tensor:
    """The largest relative change of the map under small uniform noise (Yeh et al., 2019)."""
    changes: list[Tensor] = []
    for copies in _copies(x, budgets.sensitivity_samples):
        many = torch.cat([x] * copies)
        many += torch.empty_like(many).uniform_(-1, 1) * budgets.sensitivity_radius / 255
        moved = saliency(model, many, target.repeat(copies)).view(copies, *maps.shape)
        changes += (moved - maps).flatten(2).norm(dim=2).unbind()
    size = maps.flatten(1).norm(dim=1)
    return torch.where(size > 0, torch.stack(changes).amax(0) / size, torch.nan)


@torch.no_grad()
def faithfulness(
    model: nn.Module,
    x: Tensor,
    target: Tensor,
    maps: Tensor,
    logits: Tensor,
    budgets: Budgets,
    rng: np.random.Generator,
) -> Tensor:
    """How a random subset's saliency correlates with the logit's fall when it is blacked out.

    After Bhatt et al. (2020). Black is the image's darkest value.
    """
    # Values are addressed channels-last, which is how a batch lies in memory.
    values, weights = (t.expand_as(x).permute(0, 2, 3, 1).flatten(1) for t in (x, maps))
    black = values.amin(1, keepdim=True)
    size = min(budgets.faithfulness_subset_size, values.shape[1] // 2)
    sums: list[Tensor] = []
    falls: list[Tensor] = []
    for copies in _copies(x, budgets.faithfulness_subsets):
        drawn = [
            [rng.choice(values.shape[1], size, replace=False) for _ in x] for _ in range(copies)
        ]
        subsets = torch.from_numpy(np.array(drawn)).to(x.device)
        hidden = values.expand(copies, -1, -1).scatter(2, subsets, black.expand_as(subsets))
        altered = model(hidden.view(-1, *x.shape[2:], x.shape[1]).permute(0, 3, 1, 2))
        sums += weights.expand(copies, -1, -1).gather(2, subsets).sum(2).unbind()
        fall = logits - altered.view(copies, *logits.shape)
        falls += fall[:, torch.arange(len(x)), target].unbind()
    a, b = (torch.stack(series, 1).double() for series in (sums, falls))
    a, b = a - a.mean(1, keepdim=True), b - b.mean(1, keepdim=True)
    return (a * b).sum(1) / (a.norm(dim=1) * b.norm(dim=1))


def similarity(first: Tensor, second: Tensor) -> Tensor:
    """SSIM with a uniform 7 px window, after scaling each map by its largest value."""
    a, b = (maps.double() / maps.amax((1, 2, 3), keepdim=True) for maps in (first, second))
    span = 1 - torch.minimum(a, b).amin((1, 2, 3), keepdim=True)
    means = nn.functional.avg_pool2d(torch.cat([a, b, a * a + b * b, a * b], 1), _WINDOW, 1)
    mean_a, mean_b, squares, product = means.chunk(4, 1)
    unbiased, c1, c2 = _WINDOW**2 / (_WINDOW**2 - 1), (0.01 * span) ** 2, (0.03 * span) ** 2
    level = (2 * mean_a * mean_b + c1) / (mean_a**2 + mean_b**2 + c1)
    shape = (2 * unbiased * (product - mean_a * mean_b) + c2) / (
        unbiased * (squares - mean_a**2 - mean_b**2) + c2
    )
    return (level * shape).mean((1, 2, 3))


def sparseness(maps: Tensor) -> Tensor:
    """The Gini index of the map (Chalasani et al., 2020)."""
    values = maps.flatten(1).double().sort(1).values
    size = values.shape[1]
    weights = 2 * torch.arange(1, size + 1, device=maps.device) - size - 1
    return (values * weights).sum(1) / (size * values.sum(1))


def _maps(
    cases: Cases, rows: Array, model: nn.Module, x: Tensor, rng: np.random.Generator
) -> tuple[Tensor, Tensor, Tensor]:
    """The logits, the prediction's map and another logit's map, from one forward pass."""
    logits = model(x.requires_grad_())

    def map_of(chosen: Tensor) -> Tensor:
        total = logits.gather(1, chosen[:, None]).sum()
        return torch.autograd.grad(total, x, retain_graph=True)[0].abs().sum(1, keepdim=True)

    target = logits.argmax(1)
    if cases.rival:
        return logits.detach(), map_of(target), saliency(cases.rival(rows), x, target)
    steps = torch.from_numpy(rng.integers(1, cases.classes, len(rows))).to(x.device)
    return logits.detach(), map_of(target), map_of((target + steps) % cases.classes)


def explainability(cases: Cases, budgets: Budgets, rng: np.random.Generator) -> Values:
    """Explains the predicted class. All four metrics share one map and one prediction."""
    batches = []
    for rows, model, x in cases.batches("Explaining"):
        logits, maps, other_maps = _maps(cases, rows, model, x, rng)
        x, target = x.detach(), logits.argmax(1)
        values = {
            "max_sensitivity": max_sensitivity(model, x, target, maps, budgets),
            "faithfulness_correlation": faithfulness(model, x, target, maps, logits, budgets, rng),
            "random_logit_similarity": similarity(maps, other_maps),
            "sparseness": sparseness(maps),
        }
        batches.append({name: value.double().cpu() for name, value in values.items()})
    means = {name: float(torch.cat([b[name] for b in batches]).nanmean()) for name in batches[0]}
    flat = UndefinedError("the saliency maps or the logits do not vary")
    return {name: flat if np.isnan(mean) else mean for name, mean in means.items()}
