"""Train through `Llama`: fold peft's adapters into its matrices, and run it on a padded batch."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from teduo_gym.agents.teduo.student.llama import Layer, Llama


def fold(backbone: Any) -> Llama:
    """A plain Llama with its LoRA adapters as they are now. Gradients reach the adapters."""
    config, gain = backbone.config, backbone.config.hidden_size**0.5
    return Llama(
        [_folded(layer, config.head_dim, gain) for layer in backbone.layers],
        backbone.norm.weight * gain,
        config.rms_norm_eps**0.5 * gain,
        (config.num_attention_heads, config.num_key_value_heads),
        backbone.rotary_emb.inv_freq.float(),
    )


class Padded:
    """The kernels for rows of `length` tokens each, with any padding on the right."""

    def __init__(self, llama: Llama, length: int) -> None:
        asking, shared = llama.heads
        self._heads, self._least = [asking, shared, shared], llama.norm.new_tensor(llama.least)
        rates = llama.rates.repeat(sum(self._heads), 1)
        rates[-shared:] = 0  # values do not turn with their position
        angles = torch.arange(length, device=rates.device)[:, None, None] * rates
        self._turns = torch.complex(angles.cos(), angles.sin())

    def times(self, x: Tensor, matrix: Tensor) -> Tensor:
        return functional.linear(x, matrix)

    def unit(self, x: Tensor) -> Tensor:
        return x / torch.linalg.vector_norm(x, dim=-1, keepdim=True).hypot(self._least)

    def attend(self, heads: Tensor, depth: int) -> Tensor:
        pairs = torch.view_as_complex(heads.float().view(-1, *self._turns.shape, 2))
        turned = torch.view_as_real(pairs * self._turns).flatten(3).transpose(1, 2)
        queries, keys, values = turned.split_with_sizes(self._heads, 1)
        attended = functional.scaled_dot_product_attention(
            queries, keys, values, is_causal=True, enable_gqa=True
        )
        return attended.transpose(1, 2).reshape(len(heads), -1).to(heads.dtype)

    def gated(self, neurons: Tensor) -> Tensor:
        gates, inputs = neurons.chunk(2, -1)
        return functional.silu(gates) * inputs


def _folded(layer: Any, head_size: int, gain: float) -> Layer:
    attention, mlp = layer.self_attn, layer.mlp
    halves = _adapted(attention.q_proj, attention.k_proj).unflatten(0, (-1, 2, head_size // 2))
    to_heads = torch.cat([halves.transpose(1, 2).flatten(0, 2), _adapted(attention.v_proj)])
    return Layer(
        to_heads * (layer.input_layernorm.weight * gain),
        _adapted(attention.o_proj),
        _adapted(mlp.gate_proj, mlp.up_proj) * (layer.post_attention_layernorm.weight * gain),
        _adapted(mlp.down_proj),
    )


def _adapted(*parts: Any) -> Tensor:
    return torch.cat(
        [
            torch.addmm(part.weight, part.lora_B[name].weight, part.lora_A[name].weight, alpha=scale)
            for part in parts
            for name, scale in part.scaling.items()
        ]
    )
