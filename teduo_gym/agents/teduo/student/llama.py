"""A Llama's layers in few operations. On short prompts, transformers spends more time around them than in them.

They run on PyTorch to train (folding.py), and on NumPy to answer (snapshot.py).
"""

from typing import Any, NamedTuple, Protocol

Array = Any  # a tensor or a NumPy array, with a row for each token


class Layer(NamedTuple):
    """Each matrix has its adapter, and the weights of the norm before it, folded in."""

    to_heads: Array  # queries, keys and values. Two units that turn together lie side by side
    from_heads: Array
    to_neurons: Array  # gates and inputs
    from_neurons: Array


class Kernels(Protocol):
    """The operations of one pass. They know which tokens belong together."""

    def times(self, x: Array, matrix: Array) -> Array: ...

    def unit(self, x: Array) -> Array:
        """An RMS norm, but for its constant factors."""

    def attend(self, heads: Array, depth: int) -> Array:
        """Causal attention, with the rotary position embedding."""

    def gated(self, neurons: Array) -> Array: ...


class Llama(NamedTuple):
    layers: list[Layer]
    norm: Array
    least: float  # the norms' epsilon, as a length
    heads: tuple[int, int]  # of queries, and of keys or values
    rates: Array  # how far each pair of a head's units turns from one token to the next

    def run(self, x: Array, read: Array, kernels: Kernels) -> Array:
        """The last hidden states of the tokens `read`, from all tokens' embeddings."""
        times, unit = kernels.times, kernels.unit
        for depth, layer in enumerate(self.layers):
            attended = kernels.attend(times(unit(x), layer.to_heads), depth)
            if layer is self.layers[-1]:  # no later layer looks at the other tokens
                x, attended = x[read], attended[read]
            x = x + times(attended, layer.from_heads)
            x = x + times(kernels.gated(times(unit(x), layer.to_neurons)), layer.from_neurons)
        return unit(x) * self.norm


def is_plain_llama(config: Any) -> bool:
    return (
        config.model_type == "llama"
        and config.hidden_act == "silu"
        and config.rope_parameters["rope_type"] in ("default", "llama3")
        and not (config.attention_bias or config.mlp_bias or config.attention_dropout)
    )
