"""Where a model runs, at what precision, and among how many processes."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from importlib import import_module
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn

from fairverify import FairverifyError


@dataclass(frozen=True)
class Device:
    device: torch.device
    half: torch.dtype | None  # the type for mixed precision, if it is used

    @classmethod
    def pick(cls, name: str = "auto", precision: str = "auto") -> "Device":
        present = {
            "cuda": torch.cuda.is_available(),
            "mps": torch.backends.mps.is_available(),
            "cpu": True,
        }
        if name == "auto":
            name = next(kind for kind in present if present[kind])
        if not present.get(name):
            raise FairverifyError(
                f"PyTorch finds no {name} device here. Use --device cpu, or install a build "
                "that has one."
            )
        half = None
        if name == "cuda":
            torch.cuda.set_device(index := int(os.environ.get("LOCAL_RANK", 0)))
            torch.backends.cudnn.deterministic = True  # seeded runs must repeat
            torch.backends.cudnn.allow_tf32 = precision != "fp32"
            has_bf16 = torch.cuda.is_bf16_supported(including_emulation=False)
            half = torch.bfloat16 if has_bf16 else torch.float16
            name = f"cuda:{index}"
        elif name == "cpu" and _has_native_bf16():
            half = torch.bfloat16
        return cls(torch.device(name), None if precision == "fp32" else half)

    @property
    def is_cuda(self) -> bool:
        return self.device.type == "cuda"

    def __str__(self) -> str:
        return f"{self.device}, {str(self.half or torch.float32).removeprefix('torch.')}"

    def autocast(self) -> AbstractContextManager[Any]:
        return torch.autocast(
            "cuda" if self.is_cuda else "cpu", self.half, enabled=self.half is not None
        )

    def scaler(self) -> Any:
        """Loss scaling, which only fp16 needs."""
        return torch.GradScaler("cuda", enabled=self.half == torch.float16)

    @property
    def layout(self) -> torch.memory_format:
        return torch.contiguous_format if self.device.type == "mps" else torch.channels_last

    def place(self, model: nn.Module) -> nn.Module:
        return model.to(self.device, memory_format=self.layout)  # type: ignore[call-overload]

    def pixels(self, images: Tensor) -> Tensor:
        """A batch, channels first, as floats from 0 to 1 on the device. Bytes travel as bytes."""
        images = images.to(self.device, non_blocking=self.is_cuda)
        images = images / 255 if images.dtype == torch.uint8 else images
        return images.contiguous(memory_format=self.layout)

    def loader(self, make: Callable[[Any], Any], keys: Sequence[Any]) -> Any:
        """The tensors of `make(key)`, key by key. For a GPU, workers fetch and pin them ahead."""
        # Starting a worker can take seconds, and a lone batch has nothing to be fetched beside.
        workers = min(8, os.cpu_count() or 1, len(keys[1:])) if self.is_cuda else 0
        return torch.utils.data.DataLoader(
            keys,  # type: ignore[arg-type]
            collate_fn=make,
            batch_size=None,
            num_workers=workers,
            pin_memory=self.is_cuda,
            generator=torch.Generator(),
        )


def _has_native_bf16() -> bool:
    # oneDNN also emulates bf16 on any AVX-512 processor, which is slower than fp32.
    checks = ("_is_avx512_bf16_supported", "_is_amx_tile_supported")
    return any(getattr(torch.cpu, name, bool)() for name in checks)


@contextmanager
def processes(device: Device) -> Iterator[int]:
    """Join the other processes that `torchrun` started, if any. Yields this one's rank."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield 0
        return
    # torch imports this during training, and its default arguments would then hold the group for
    # good. The group's threads would outlive Python, which can abort a run that has just finished.
    # Before 2.8, freeing the group can deadlock (pytorch PR 154976), which is worse.
    if torch.__version__ >= "2.8":
        import_module("torch.distributed.nn")
    # The others wait while rank 0 crops or validates, which can take long.
    dist.init_process_group("nccl" if device.is_cuda else "gloo", timeout=timedelta(hours=6))
    try:
        yield dist.get_rank()
    finally:
        dist.destroy_process_group()


def world_size() -> int:
    return dist.get_world_size() if dist.is_initialized() else 1


def gathered(value: Any) -> list[Any]:
    """Every process's value, by rank. All wait here for each other."""
    values = [value] * world_size()
    if len(values) > 1:
        dist.all_gather_object(values, value)
    return values
