"""The baseline and the explainability metrics, beside plain PyTorch and Quantus.

Every timed part runs in a process of its own, on ResNet-50 with random weights and pixels.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from fairverify_baseline.training.objectives import on_pairs
from harness import FAIRVERIFY, Targets, race, write_wide_phase

# Images and their size: the default input, and the small one that suits a CPU.
EXPLAINED = {"explain, 224 px": (32, 224), "explain, 64 px": (512, 64)}


def best_of(work, repeats):
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times[1:])  # the first warms up


def baseline_seconds(task, who):
    """`who` is plain, or the precision of ours."""
    import torch

    from fairverify_baseline.networks.inference import for_inference
    from fairverify_baseline.recipe import Recipe
    from fairverify_baseline.runtime.devices import Device
    from fairverify_baseline.training.loop import Learner, starting_model

    model, ours = starting_model(Recipe(weights="none")), who != "plain"
    images = torch.randint(256, (32, 3, 112, 112), dtype=torch.uint8)
    if task == "embed":
        device = Device.pick(precision=who) if ours else None
        network = for_inference(model, device, images) if ours else model.eval()
        if not ours:
            with torch.no_grad():
                return best_of(lambda: network(images / 255), 6)
        with torch.inference_mode(), device.autocast():
            return best_of(lambda: network(device.pixels(images)).cpu(), 6)
    # Both sides get the same 16 images for a step, so sharing images among pairs gains nothing.
    images, negatives = images[:16], torch.stack([torch.arange(8), torch.arange(8, 16)])
    if ours:
        learner = Learner(model, Recipe(), on_pairs(Recipe(), None, []), Device.pick(precision=who))
        return best_of(lambda: learner.step(0, images, negatives).item(), 6)
    from fairverify_baseline.training.objectives import pair_loss

    optimizer = torch.optim.AdamW(model.train().parameters(), 1e-4)

    model.backbone.eval()  # as in ours, the batch norms keep their statistics

    def step():
        optimizer.zero_grad()
        pair_loss(model(images / 255), negatives, "contrastive", "variety").backward()
        optimizer.step()

    return best_of(step, 6)


def explain_seconds(ours, count, size):
    import torch

    from fairverify_audit.scoring.config import Budgets
    from fairverify_audit.targets.classifier import Classifier

    model, budgets = Classifier("resnet50", 2, pretrained=False).eval(), Budgets()
    for parameter in model.parameters():  # timm starts some layers at zero
        parameter.data += 0.01 * (parameter == 0)
    images = torch.randint(256, (count, 3, size, size), dtype=torch.uint8)
    if ours:
        from fairverify_audit.metrics.explainability import explainability
        from fairverify_audit.targets.cases import Cases
        from fairverify_baseline.networks.inference import for_inference
        from fairverify_baseline.runtime.devices import Device

        device, start = Device.pick("cpu", "fp32"), time.perf_counter()
        network = for_inference(model, device, images)
        cases = Cases(lambda rows: images[rows], np.zeros(count, int), 2, lambda _: network, device)
        explainability(cases, budgets, np.random.default_rng(0))
        return time.perf_counter() - start
    import quantus

    start, x = time.perf_counter(), (images / 255).numpy()
    with torch.no_grad():
        y = model(images / 255).argmax(1).numpy()
    maps = quantus.explain(model, x, y, method="Saliency")  # made once, and given to all four
    for metric in (
        quantus.MaxSensitivity(
            nr_samples=budgets.sensitivity_samples, lower_bound=2 / 255, disable_warnings=True
        ),
        quantus.FaithfulnessCorrelation(
            nr_runs=budgets.faithfulness_subsets,
            subset_size=budgets.faithfulness_subset_size,
            disable_warnings=True,
        ),
        quantus.RandomLogit(num_classes=2, disable_warnings=True),
        quantus.Sparseness(disable_warnings=True),
    ):
        metric(
            model,
            x,
            y,
            maps.copy(),
            explain_func=quantus.explain,
            explain_func_kwargs={"method": "Saliency"},
            device="cpu",
            softmax=False,
            batch_size=32,
        )
    return time.perf_counter() - start


def zip_embeddings(folder):
    """All that `baseline predict` does once it has the embeddings."""
    from fairverify.io.template import Template, write_pairs
    from fairverify_baseline.networks.inference import pair_scores

    template = Template.load(folder / "pairs.csv")
    write_pairs(
        folder / "entry.zip",
        template,
        pair_scores(np.load(folder / "vectors.npy"), template),
        force=True,
    )


def main():
    targets = Targets()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_wide_phase(folder)
        vectors = np.random.default_rng(0).standard_normal((35_000, 512), np.float32)
        np.save(folder / "vectors.npy", vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
        costs = race(
            {
                "pairs": [sys.executable, __file__, "pairs", folder],
                "score": [*FAIRVERIFY, "score", folder / "entry.zip", "--reference", folder],
            },
            3,
        )
    print("seconds and MB:", costs)
    targets.check("embeddings to zip / score", costs["pairs"][0] / costs["score"][0], at_most=3)
    targets.check("embeddings to zip, MB", costs["pairs"][1], at_most=1000)
    for task, least, kinds, repeats in (
        ("train", 1.3, ("auto", "fp32"), 3),
        ("embed", 1.3, ("fp32", "auto"), 3),
        *((task, 1.5, ("fp32",), 1) for task in EXPLAINED),
    ):
        rounds = [
            [
                float(subprocess.check_output([sys.executable, __file__, task, who]))
                for who in ("plain", *kinds)
            ]
            for _ in range(repeats)
        ]
        plain, *ours = np.median(rounds, axis=0)
        for kind, seconds in zip(kinds, ours, strict=True):
            name = f"{task}, {kind}: speed-up ({plain:.2f} s to {seconds:.2f} s)"
            if kind == kinds[0]:  # the command's default
                targets.check(name, plain / seconds, at_least=least)
            else:
                print(f"{name:<58}{plain / seconds:>10.3f}")
    targets.finish()


if __name__ == "__main__":
    match sys.argv[1:]:
        case []:
            main()
        case ["pairs", folder]:
            zip_embeddings(Path(folder))
        case [task, who] if task in EXPLAINED:
            print(explain_seconds(who != "plain", *EXPLAINED[task]))
        case [task, who]:
            print(baseline_seconds(task, who))
