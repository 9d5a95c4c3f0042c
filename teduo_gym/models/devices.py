"""Where a model runs, and in which precision."""

import os
import warnings
from functools import cache

import torch

from teduo_gym.core.errors import ConfigError, first_line

# oneDNN compiles a kernel for each shape of matrix. Its default of 1,024 is fewer than a round of fine-tuning uses.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "4096")

DEVICE = "TEDUO_DEVICE"


def use_device(name: str | None) -> None:
    """Run this process's models on "cpu", "cuda", "cuda:1" or "mps". None leaves the choice as it is.

    It is kept in the environment, so that worker processes inherit it.
    """
    if name is not None:
        os.environ[DEVICE] = str(_checked(name))


def best_device() -> torch.device:
    """The device that the user chose, or else the first accelerator that works, or else the CPU."""
    if chosen := os.environ.get(DEVICE):
        return _checked(chosen)
    for name, present in (("cuda", torch.cuda.is_available), ("mps", torch.backends.mps.is_available)):
        if present():
            if not (fault := _fault(name)):
                return torch.device(name)
            warnings.warn(f"PyTorch cannot compute on {name}, which is left unused: {fault}", stacklevel=2)
    return torch.device("cpu")


def _checked(name: str) -> torch.device:
    if name.partition(":")[0] not in ("cpu", "cuda", "mps"):
        raise ConfigError(f"There is no device called {name!r}. Give cpu, cuda, cuda:N or mps.")
    if fault := _fault(name):
        raise ConfigError(
            f"PyTorch cannot compute on {name!r}: {fault}\n"
            f"Install a build of PyTorch for that device, or give cpu as --device or in {DEVICE}."
        )
    return torch.device(name)


@cache
def _fault(name: str) -> str:
    """Why a device does not work, if so. `is_available` is also true of cards that PyTorch has no kernels for."""
    try:
        square = torch.ones(2, 2, device=name)
        (square @ square).sum().item()
    except (RuntimeError, AssertionError) as error:  # a build without CUDA says so by an assertion
        return first_line(error)
    return ""


def best_dtype(device: torch.device | str) -> torch.dtype:
    """bfloat16 where the hardware computes in it. Emulated, it is far slower than float32."""
    kind = torch.device(device).type
    if kind == "cuda":
        native = torch.cuda.get_device_capability(device) >= (8, 0)
    else:
        is_wide = kind == "cpu" and torch.backends.cpu.get_cpu_capability() == "AVX512"
        native = is_wide and getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()
    return torch.bfloat16 if native else torch.float32
