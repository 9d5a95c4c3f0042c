"""Where a model runs, in which precision, and loading one with errors that name the remedy."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from teduo_gym.core.errors import ModelError

# oneDNN compiles a kernel for each shape of matrix. Its default of 1,024 is fewer than a round of fine-tuning uses.
os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "4096")


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def best_dtype(device: torch.device | str) -> torch.dtype:
    """bfloat16 where the hardware computes in it. Emulated, it is far slower than float32."""
    if torch.device(device).type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = getattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)()
    return torch.bfloat16 if native else torch.float32


def load_causal(name: str, **config_overrides: Any) -> tuple[Any, Any]:
    """The tokenizer and causal model called `name` on the Hugging Face Hub, or in that folder.

    The model is on the CPU, in float32 and in eval mode. Keywords go to `from_pretrained`,
    for example `num_hidden_layers=6`, `dtype=torch.bfloat16` or `attn_implementation="eager"`.
    """
    from transformers import AutoModelForCausalLM

    return load_pretrained(AutoModelForCausalLM, name, **config_overrides)


def load_pretrained(model_class: Any, name: str, **config_overrides: Any) -> tuple[Any, Any]:
    from transformers import AutoTokenizer

    def load(**where: bool) -> tuple[Any, Any]:
        options = {"dtype": torch.float32, **config_overrides}
        tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False, **where)
        model = model_class.from_pretrained(name, trust_remote_code=False, **where, **options)
        return tokenizer, model.eval()

    with quiet():
        try:
            # A model that is already here must not wait on the network, or fail without it.
            return load(local_files_only=True)
        except Exception:
            try:
                return load()
            except Exception as error:  # transformers, the Hub and safetensors each raise their own types
                cause = (str(error).strip() or type(error).__name__).splitlines()[0]
                raise ModelError(
                    f"Cannot load the language model {name!r}: {cause}\n"
                    "Give the name of such a model on huggingface.co, or a folder that holds one. "
                    "A model's first use downloads it, which needs the network."
                ) from error


@contextmanager
def quiet() -> Iterator[None]:
    """Silence transformers' bars and reports, and leave the caller's settings as they were."""
    from transformers.utils import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
