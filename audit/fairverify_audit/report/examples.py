"""A sheet of test images, with their saliency maps and what the attacks do to them."""

from pathlib import Path

import numpy as np
import torch

from fairverify.io.outputs import atomic_file
from fairverify.report.drawing import canvas

from ..metrics.explainability import saliency
from ..metrics.robustness import attack, augmix
from ..scoring.config import Budgets
from ..targets.cases import Cases


def draw_examples(cases: Cases, names: list[str], budgets: Budgets, path: Path) -> None:
    rows, model, x = next(cases.batches("Examples"))
    changes = {
        "AugMix": augmix(budgets),
        "FGSM": attack(cases, budgets, None),
        "PGD": attack(cases, budgets, budgets.pgd_steps),
    }
    views = {"Original": x} | {
        name: cases.device.pixels(change(rows, model, x)) for name, change in changes.items()
    }
    with torch.no_grad():
        answers = {name: model(pixels).argmax(1) for name, pixels in views.items()}
    maps = saliency(model, x, answers["Original"])[:, 0].cpu().numpy()
    with canvas(7.5, 0.3 + 1.8 * len(rows)) as figure, atomic_file(path, force=True) as draft:
        panels = figure.subplots(
            len(rows), 5, squeeze=False, subplot_kw={"xticks": [], "yticks": [], "frame_on": False}
        )
        for row, (*pictures, heat) in enumerate(panels):
            for axes, (name, pixels) in zip(pictures, views.items(), strict=True):
                answer = int(answers[name][row])
                axes.imshow(pixels[row].detach().permute(1, 2, 0).clamp(0, 1).cpu().numpy())
                axes.set(
                    title="" if row else name,
                    xlabel=names[answer] + ("" if answer == cases.labels[row] else "\n(wrong)"),
                )
            heat.imshow(maps[row], cmap="magma", vmax=np.quantile(maps[row], 0.995) or 1)
            heat.set_title("" if row else "Saliency")
        figure.savefig(draft, dpi=110)
