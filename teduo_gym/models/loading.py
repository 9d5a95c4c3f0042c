"""Load a Hugging Face model, with errors that name the remedy."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch

from teduo_gym.core.errors import ModelError, first_line
from teduo_gym.models.weights import check_weights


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
        check_weights(name, **where)
        # Left to the model's own config, these two could name a kernel on the Hub, which is code.
        options: dict[str, Any] = {
            "attn_implementation": None,
            "experts_implementation": None,
            "use_safetensors": True,
        }
        options |= {"dtype": torch.float32, **config_overrides}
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
            except ModelError:
                raise
            except Exception as error:  # transformers, the Hub and safetensors each raise their own types
                raise ModelError(
                    f"Cannot load the language model {name!r}: {first_line(error)}\n"
                    "Give the name of such a model on huggingface.co, or a folder that holds one. It must have "
                    "safetensors weights and need no code of its own. "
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
