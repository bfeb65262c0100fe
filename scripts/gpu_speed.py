"""For `scripts/gpu-check`: images a second and peak memory, beside a plain fp32 loop.

Both sides start from bytes in memory, so reading files is not timed.
"""

import gc
import sys
import textwrap
import time
from collections.abc import Callable

import torch

from fairverify.io.terminal import text_table
from fairverify_baseline.networks.inference import for_inference
from fairverify_baseline.recipe import Recipe
from fairverify_baseline.runtime.devices import Device
from fairverify_baseline.training.loop import Learner, starting_model
from fairverify_baseline.training.objectives import on_pairs, pair_loss

Work = Callable[[], torch.Tensor]


def _negatives(images: torch.Tensor) -> torch.Tensor:
    return torch.arange(len(images)).view(2, -1)


def plain_training(device: Device, recipe: Recipe, images: torch.Tensor) -> Work:
    model = starting_model(recipe).to(device.device).train()
    optimizer = torch.optim.AdamW(model.parameters(), recipe.lr)

    def step() -> torch.Tensor:
        optimizer.zero_grad()
        vectors = model(images.to(device.device) / 255)
        loss = pair_loss(vectors, _negatives(images).to(device.device), recipe.loss, recipe.mining)
        loss.backward()
        optimizer.step()
        return loss.detach()

    return step


def our_training(device: Device, recipe: Recipe, images: torch.Tensor) -> Work:
    """It augments the images too, which the plain loop does not."""
    objective = on_pairs(recipe, None, [])
    learner = Learner(starting_model(recipe), recipe, objective, device)
    return lambda: learner.step(0, images, _negatives(images))


def plain_embedding(device: Device, recipe: Recipe, images: torch.Tensor) -> Work:
    model = starting_model(recipe).to(device.device).eval()
    return torch.no_grad()(lambda: model(images.to(device.device) / 255).cpu())


def our_embedding(device: Device, recipe: Recipe, images: torch.Tensor) -> Work:
    network = for_inference(starting_model(recipe), device, images)

    def batch() -> torch.Tensor:
        with torch.inference_mode(), device.autocast():
            return network(device.pixels(images)).cpu()

    return batch


def _measure(work: Work, device: Device, batches: int) -> tuple[float, str]:
    """Seconds for a batch, and the peak memory. Reading a result waits for the GPU."""
    for _ in range(min(3, batches)):
        work().cpu()
    gc.collect()
    if device.is_cuda:
        torch.cuda.reset_peak_memory_stats()
    start = time.perf_counter()
    for _ in range(batches):
        result = work()
    result.cpu()
    seconds = (time.perf_counter() - start) / batches
    return seconds, f"{torch.cuda.max_memory_allocated() / 1e6:,.0f}" if device.is_cuda else "-"


def _process_memory(name: str) -> str:
    """Only CUDA keeps a peak for each loop."""
    if name == "mps":
        return f"Metal holds {torch.mps.driver_allocated_memory() / 1e6:,.0f} MB."
    if sys.platform == "win32":
        return ""
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
    return f"The whole process had a peak memory of {peak / 1e6:,.0f} MB."


def speed_table(name: str, recipe: Recipe, batches: int) -> str:
    precisions = ["fp32", "auto"] if Device.pick(name).half else ["fp32"]
    tasks = (
        ("train", recipe.batch_size, plain_training, our_training),
        ("embed", 256 if name == "cuda" else 16, plain_embedding, our_embedding),
    )
    rows = []
    for task, count, plain, ours in tasks:
        images = torch.randint(256, (count, 3, recipe.size, recipe.size), dtype=torch.uint8)
        rates = []
        for make, precision in [(plain, "fp32"), *((ours, each) for each in precisions)]:
            device = Device.pick(name, precision)  # which also sets TensorFloat-32
            seconds, peak = _measure(make(device, recipe, images), device, batches)
            rates.append(count / seconds)
            loop = f"{'plain' if make is plain else 'ours'} on {device}"
            rows.append(
                [task, count, loop, f"{rates[-1]:,.0f}", f"{rates[-1] / rates[0]:.2f}", peak]
            )
    table = text_table(["", "Batch", "Loop", "Images/s", "Times plain", "Peak GPU MB"], rows)
    return "\n" + textwrap.indent(f"{table}\n{_process_memory(name)}", "    ")
