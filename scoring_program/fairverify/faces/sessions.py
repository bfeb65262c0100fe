"""Starting an ONNX model in onnxruntime, on a GPU where there is one."""

import contextlib
import sys
from importlib.metadata import distributions
from pathlib import Path
from typing import Any

from ..errors import FairverifyError, Notice, quote, warn

_CUDA, _CPU = "CUDAExecutionProvider", "CPUExecutionProvider"
_INSTALL = 'pip install "onnxruntime-gpu[cuda,cudnn]"'


def _has_gpu_package() -> bool:
    return any(True for _ in distributions(name="onnxruntime-gpu"))


def _why_no_cuda(is_gpu_build: bool) -> str:
    if is_gpu_build:
        return (
            "onnxruntime-gpu is installed, but could not start CUDA; its own reason is printed "
            "above. Check the driver with nvidia-smi. If a CUDA or cuDNN library is missing, run: "
            + _INSTALL
        )
    # The two packages write the same folder, and our `embed` extra brings in the plain one.
    if _has_gpu_package():
        return (
            "onnxruntime has overwritten the files of onnxruntime-gpu. To get them back, run: "
            f"pip uninstall onnxruntime onnxruntime-gpu && {_INSTALL}"
        )
    return f"This onnxruntime has no CUDA. To get it, run: pip uninstall onnxruntime && {_INSTALL}"


def open_session(path: Path, device: str) -> Any:
    import onnxruntime

    if device == "mps":
        raise FairverifyError(f"{path}: an ONNX model does not run on MPS. Use --device cpu.")
    options = onnxruntime.SessionOptions()
    # One thread for each photo is faster than many for one, and rounds the same on any number.
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    is_gpu_build = _CUDA in onnxruntime.get_available_providers()
    tries_cuda = is_gpu_build and device != "cpu"
    providers = [(_CUDA, {"use_tf32": 0}), _CPU] if tries_cuda else [_CPU]
    # onnxruntime reports its troubles with `print`, which would spoil --json.
    with contextlib.redirect_stdout(sys.stderr):
        # pip's CUDA libraries lie off the loader's path. Builds before 1.21 use the system's.
        if tries_cuda and hasattr(onnxruntime, "preload_dlls"):
            onnxruntime.preload_dlls()
        try:
            session = onnxruntime.InferenceSession(path, options, providers)
        except Exception as problem:  # onnxruntime's errors share no base class
            raise FairverifyError(
                f"{path}: onnxruntime cannot load it ({quote(problem, 200)}). Download or export "
                "it again."
            ) from None
    session.disable_fallback()  # or a GPU that fails midway would hand over to the CPU unrecorded
    if device != "cpu" and _CUDA not in session.get_providers():
        if device == "cuda":
            raise FairverifyError(f"{_why_no_cuda(is_gpu_build)}\nOr use --device cpu.")
        if is_gpu_build or _has_gpu_package():
            warn([Notice("no-cuda", f"The model runs on the CPU. {_why_no_cuda(is_gpu_build)}")])
    return session
