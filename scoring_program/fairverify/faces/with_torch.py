"""The two things that only the baseline can supply, since they need torch.

The baseline builds on this package, so they are looked up by name, and only when they are needed.
"""

from importlib import import_module
from typing import Any


def torch_model(*arguments: Any) -> Any:
    return import_module("fairverify_baseline.networks.running").torch_model(*arguments)


def mtcnn(device: str) -> Any:
    return import_module("fairverify_baseline.networks.mtcnn").Mtcnn(device)
