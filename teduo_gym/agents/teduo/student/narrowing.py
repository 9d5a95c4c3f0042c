"""Cut a pretrained Llama down to what our prompts use, so that it trains and answers several times as quickly.

Prompts of a hundred words keep a model's hidden states near a small subspace. As in SliceGPT (Ashkboos et al.,
2024), the weights are turned to its principal directions and the rest are dropped; here one basis serves every
layer. The MLPs keep their most active neurons, and attention keeps all its heads.
"""

import copy
import logging
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from teduo_gym.agents.teduo.student.llama import is_plain_llama
from teduo_gym.agents.teduo.student.settings import Finetuning
from teduo_gym.core import files
from teduo_gym.models.loading import load_causal

log = logging.getLogger(__name__)

TOKENS = 2048  # that the directions are found from
NEURONS = 1.5  # for each hidden unit
WORDS_WEIGHT = 5  # a token's embedding counts as this many hidden states, so that rare words stay apart


class Narrowing(NamedTuple):
    """Stored with the student, since another machine might find slightly different directions."""

    basis: NDArray[np.float32]  # (the model's width, the new one)
    neurons: NDArray[np.int64]  # (layers, those kept)

    def arrays(self) -> files.Arrays:
        return {f"narrowing.{name}": array for name, array in self._asdict().items()}

    @classmethod
    def among(cls, arrays: files.Arrays) -> "Narrowing | None":
        found = [arrays[key] for name in cls._fields if (key := f"narrowing.{name}") in arrays]
        return cls(*found) if found else None


@torch.no_grad()
def find_narrowing(settings: Finetuning, texts: Iterable[str]) -> Narrowing | None:
    """From what the model does on these texts. None if it is to stay as wide as it is, or is no plain Llama."""
    if not settings.width:
        return None
    tokenizer, causal = load_causal(settings.model, **settings.depth)
    model = causal.base_model
    if not is_plain_llama(model.config) or settings.width >= model.config.hidden_size:
        return None
    log.info(
        "Narrowing the model from %d hidden units to %d (--width).", model.config.hidden_size, settings.width
    )
    inputs: dict[nn.Module, list[Tensor]] = defaultdict(list)
    norms = [model.norm, *(layer.input_layernorm for layer in model.layers)]
    outlets = [layer.mlp.down_proj for layer in model.layers]
    for part in (*norms, *outlets):
        part.register_forward_pre_hook(lambda part, given: inputs[part].append(given[0][0]))
    rows = tokenizer(list(texts), add_special_tokens=False)["input_ids"]
    for row in rows[: 1 + np.cumsum([len(row) for row in rows]).searchsorted(TOKENS)]:
        model(torch.tensor([row]), use_cache=False)

    words = model.embed_tokens.weight[sorted({token for row in rows for token in row})]
    states = torch.cat([*(state for norm in norms for state in inputs[norm]), *[words] * WORDS_WEIGHT])
    directions = functional.normalize(states).double()
    basis = torch.linalg.eigh(directions.T @ directions)[1].flip(1)[:, : settings.width]
    worth = torch.stack([torch.cat(inputs[part]).abs().mean(0) * part.weight.norm(dim=0) for part in outlets])
    neurons = worth.argsort(descending=True)[:, : int(NEURONS * settings.width)]
    return Narrowing(basis.float().contiguous().numpy(), neurons.contiguous().numpy())


@torch.no_grad()
def narrow(model: Any, head: Tensor, narrowing: Narrowing) -> Tensor:
    """Narrow a model's layers in place, and return some rows of its head to match. It remains an ordinary Llama."""
    basis, dtype = torch.tensor(narrowing.basis), head.dtype
    gain = (len(basis) / basis.shape[1]) ** 0.5  # a norm now takes its mean over fewer units

    def put(part: Any, weight: Tensor) -> None:
        part.weight = nn.Parameter(weight.to(dtype))
        if isinstance(part, nn.Linear):
            part.out_features, part.in_features = weight.shape

    def turn(norm: Any) -> Tensor:
        """A norm's weights go by the old directions. They move to the matrix returned, and it keeps their size."""
        weights = norm.weight.float()
        size = weights.square().mean().sqrt()
        put(norm, size.repeat(basis.shape[1]))
        return weights[:, None] / size * basis

    put(model.embed_tokens, model.embed_tokens.weight.float() @ basis)
    for layer, neurons in zip(model.layers, torch.tensor(narrowing.neurons), strict=True):
        attention, mlp = layer.self_attn, layer.mlp
        to_heads, to_neurons = turn(layer.input_layernorm), turn(layer.post_attention_layernorm)
        for part in (attention.q_proj, attention.k_proj, attention.v_proj):
            put(part, part.weight.float() @ to_heads * gain)
        for part in (mlp.gate_proj, mlp.up_proj):
            put(part, part.weight[neurons].float() @ to_neurons * gain)
        put(attention.o_proj, basis.T @ attention.o_proj.weight.float())
        put(mlp.down_proj, basis.T @ mlp.down_proj.weight[:, neurons].float())
    model.config = copy.deepcopy(model.config)
    model.config.hidden_size, model.config.intermediate_size = basis.shape[1], narrowing.neurons.shape[1]
    return (head.float() @ turn(model.norm)).to(dtype)
