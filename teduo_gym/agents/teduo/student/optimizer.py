"""The optimiser for step 3: Muon on the LoRA matrices, Adam on the word tables."""

from typing import Any

import torch
from torch import Tensor, nn

from teduo_gym.agents.teduo.student.distributed import Team
from teduo_gym.core import files

MOMENTUM, DECAY, WEIGHT_DECAY = 0.9, 0.99, 0.05


class Optimizer:
    """Keeps float32 copies of the weights, so the model itself can compute in bfloat16."""

    def __init__(self, weights: dict[str, nn.Parameter], team: Team) -> None:
        groups: dict[str, list[Any]] = {}
        for name, weight in weights.items():  # matrices of one shape are updated as one stack
            groups.setdefault(f"lora{tuple(weight.shape)}" if "lora_" in name else name, []).append(weight)
        self._groups, self._team = groups, team
        self._state = {"steps": torch.zeros(())}
        for name, group in groups.items():
            exact = torch.stack([weight.detach().float() for weight in group])
            self._state |= {name: exact, f"{name}.mean": exact * 0}
            if not name.startswith("lora"):
                self._state[f"{name}.square"] = exact * 0

    @torch.no_grad()
    def step(self, rate: float, max_norm: float) -> None:
        state = self._state
        state["steps"] += 1
        grads = {
            name: self._team.average(torch.stack([w.grad for w in group]).float())
            for name, group in self._groups.items()
        }
        norm = torch.stack([grad.norm() for grad in grads.values()]).norm().item()
        for name, grad in grads.items():
            grad *= min(1.0, max_norm / (norm + 1e-6))
            mean = state[f"{name}.mean"].lerp_(grad, 1 - MOMENTUM)
            if name.startswith("lora"):
                state[name] *= 1 - rate * WEIGHT_DECAY
                update = _orthogonal(grad.lerp_(mean, MOMENTUM).to(self._groups[name][0].dtype))
            else:
                square = state[f"{name}.square"].lerp_(grad * grad, 1 - DECAY)
                update = mean / ((square / (1 - DECAY ** state["steps"].item())).sqrt() + 1e-8)
            state[name].sub_(update, alpha=rate)
        self._publish()

    def state(self) -> files.Arrays:
        return {name: tensor.cpu().numpy() for name, tensor in self._state.items()}

    @torch.no_grad()
    def restore(self, arrays: files.Arrays) -> None:
        for name, tensor in self._state.items():
            tensor.copy_(torch.tensor(arrays[name]))
        self._publish()

    def _publish(self) -> None:
        for name, group in self._groups.items():
            for weight, exact in zip(group, self._state[name], strict=True):
                weight.copy_(exact)
                weight.grad = None


def _orthogonal(matrices: Tensor) -> Tensor:
    """Bring each matrix's singular values near 1 by Newton-Schulz steps (Jordan et al.'s Muon).

    The result is scaled to the size of an Adam update, so that one learning rate serves both.
    """
    tall = matrices.shape[1] > matrices.shape[2]
    x = matrices.mT if tall else matrices
    x = x / (x.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(4):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return (x.mT if tall else x) * (0.2 * x.shape[2] ** 0.5)
