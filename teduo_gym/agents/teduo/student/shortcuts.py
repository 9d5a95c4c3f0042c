"""Ways to make a small transformer quicker that leave its function as it is."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from threading import get_ident
from typing import Any

import torch
from peft.tuners import lora
from torch import Tensor, nn
from torch.nn import functional
from transformers import AttentionInterface, AttentionMaskInterface, DynamicCache, DynamicLayer
from transformers.masking_utils import eager_mask
from transformers.models.llama.modeling_llama import LlamaRMSNorm

ROWS = 32  # oneDNN compiles a kernel for each shape of matrix, so token counts are rounded up to this
GROUPED = "teduo_grouped"

Place = tuple[int, int]  # row, column


@contextmanager
def sparing_mlps(
    backbone: Any, rows: Sequence[Sequence[int | None]], read: Sequence[Place]
) -> Iterator[None]:
    """For one pass over `rows`, in which None is padding, whose output is read at these places only.

    The MLPs are three quarters of the work, and treat each token alone. So they skip the padding, and
    handle once the words that several rows open with. The last layer handles only what is read.
    """
    layers, width = getattr(backbone, "layers", []), len(rows[0])
    places = {row * width + column for row, column in read}
    shared = _Selection(_first_occurrences(rows), len(rows), backbone.device)
    own = [at if at in places else None for at in range(len(rows) * width)]
    last = _Selection(own, len(rows), backbone.device)
    with ExitStack() as hooks:
        for layer in layers:
            mlp, attention = getattr(layer, "mlp", None), getattr(layer, "self_attn", None)
            parts = [mlp] if hasattr(mlp, "down_proj") else []  # a plain one, and no mixture of experts
            if layer is layers[-1]:
                parts += [getattr(attention, name, None) for name in ("q_proj", "o_proj")]
            selection = last if layer is layers[-1] else shared
            for part in filter(None, parts):
                hooks.enter_context(part.register_forward_pre_hook(selection.narrow))
                hooks.enter_context(part.register_forward_hook(selection.widen))
        yield


def _first_occurrences(rows: Sequence[Sequence[int | None]]) -> list[int | None]:
    """For each token, the flat place where it first follows the same tokens."""
    first: dict[tuple[int | None, int], int] = {}
    places: list[int | None] = []
    for row in rows:
        before = None
        for token in row:
            before = None if token is None else first.setdefault((before, token), len(places))
            places.append(before)
    return places


class _Selection:
    """Computes some places of a batch, and hands each result to all the places that have it as their source."""

    def __init__(self, sources: list[int | None], rows: int, device: torch.device) -> None:
        kept = [at for at, source in enumerate(sources) if source == at]
        slots: dict[int | None, int] = {at: slot for slot, at in enumerate(kept)}
        spare = -len(kept) % ROWS if len(kept) > ROWS else 0
        self._kept = torch.tensor(kept + kept[:1] * spare, device=device)
        self._slots = torch.tensor([slots.get(source, 0) for source in sources], device=device)
        self._rows, self._thread = rows, get_ident()

    # These are hooks on modules that another thread may be using. For that one, None changes nothing.
    def narrow(self, part: nn.Module, inputs: tuple[Tensor]) -> Tensor | None:
        if get_ident() != self._thread:
            return None
        return inputs[0].flatten(0, 1).index_select(0, self._kept)[None]

    def widen(self, part: nn.Module, inputs: tuple[Tensor], output: Tensor) -> Tensor | None:
        if get_ident() != self._thread:
            return None
        return output.flatten(0, 1).index_select(0, self._slots).unflatten(0, (self._rows, -1))


class FusedLora(lora.Linear):
    """peft's layer, with the update scaled and added inside its matrix product."""

    def forward(self, x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        (name,) = self.active_adapters
        flat = x.flatten(0, -2)
        low = self.lora_A[name](self.lora_dropout[name](flat))
        up = self.lora_B[name].weight.T.contiguous()  # three times quicker in this layout
        return self.base_layer(flat).addmm_(low, up, alpha=self.scaling[name]).unflatten(0, x.shape[:-1])


class _LeanNorm(LlamaRMSNorm):
    """Llama's own works on float32 copies of its whole input. Only the scale needs that precision."""

    def forward(self, hidden_states: Tensor) -> Tensor:
        squares = torch.linalg.vector_norm(hidden_states, dim=-1, keepdim=True).float().square()
        scale = (squares / len(self.weight) + self.variance_epsilon).rsqrt()
        return hidden_states * scale.to(hidden_states.dtype) * self.weight


def _grouped_attention(
    layer: Any, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, scaling: float, **unused: Any
) -> tuple[Tensor, None]:
    """Heads that share their keys are one tall matrix, so that the keys need not be repeated."""
    rows, heads, length, size = query.shape
    scores = (query.reshape(rows, key.shape[1], -1, size) @ key.mT).view(rows, heads, length, -1)
    weights = (scores * scaling if mask is None else mask.add(scores, alpha=scaling)).softmax(-1)
    weights = functional.dropout(weights, layer.attention_dropout, layer.training)
    return (weights.view(*key.shape[:2], -1, key.shape[2]) @ value).view(query.shape).transpose(1, 2), None


AttentionInterface.register(GROUPED, _grouped_attention)
AttentionMaskInterface.register(GROUPED, eager_mask)


def slim_llama(model: Any) -> None:
    """For short prompts, on which fused attention kernels lose. Other families are left as they are."""
    if model.config.model_type == "llama":
        model.set_attn_implementation(GROUPED)
    for layer in model.modules():
        if type(layer) is LlamaRMSNorm:
            layer.__class__ = _LeanNorm


def can_join(config: Any) -> bool:
    """Whether the model's cache is plain keys and values, which `joined` can pad."""
    return all(type(layer) is DynamicLayer for layer in DynamicCache(config=config).layers)


def joined(caches: Sequence[Any]) -> Any:
    """One cache for the rows of several, padded on the left to the longest."""
    if len(caches) == 1:
        return caches[0]
    width = max(cache.get_seq_length() for cache in caches)

    def stacked(parts: Sequence[Tensor]) -> Tensor:
        return torch.cat([functional.pad(part, (0, 0, width - part.shape[2], 0)) for part in parts])

    return DynamicCache(
        (stacked([layer.keys for layer in layers]), stacked([layer.values for layer in layers]))
        for layers in zip(*(cache.layers for cache in caches), strict=True)
    )


class _PackedLinear(nn.Linear):
    @cached_property
    def packed(self) -> Tensor:
        return torch.ops.mkldnn._reorder_linear_weight(self.weight.detach(), ROWS)

    def forward(self, input: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(input, self.packed, self.bias, "none", [], "")

    def __getstate__(self) -> dict[str, Any]:
        """The packed weight is opaque, and cannot be copied."""
        return {name: part for name, part in super().__getstate__().items() if name != "packed"}


def pack_weights(model: nn.Module) -> None:
    """For answering on a CPU: lay the weights out for oneDNN once. On AMD it is also twice as quick as MKL."""
    if torch.backends.mkldnn.is_available() and "AVX" in torch.backends.cpu.get_cpu_capability():
        for layer in model.modules():
            if type(layer) is nn.Linear and layer.weight.is_cpu:
                layer.__class__ = _PackedLinear
