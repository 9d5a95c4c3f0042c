"""Fine-tuning in several processes, as `accelerate launch` starts them. Alone, all of this does nothing."""

import os
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Team:
    rank: int = 0
    size: int = 1

    @classmethod
    def join(cls) -> "Team":
        if int(os.environ.get("WORLD_SIZE", "1")) == 1:
            return cls()
        from accelerate import PartialState

        from teduo_gym.models.devices import best_device

        state = PartialState(cpu=best_device().type != "cuda")
        return cls(state.process_index, state.num_processes)

    @property
    def leads(self) -> bool:
        """Only the leader writes files."""
        return self.rank == 0

    def average(self, tensor: Any) -> Any:
        if self.size > 1:
            import torch

            torch.distributed.all_reduce(tensor)
            tensor /= self.size
        return tensor

    def agree(self, value: Any = None) -> Any:
        """Wait for the leader, and return its value."""
        box = [value]
        if self.size > 1:
            import torch

            torch.distributed.broadcast_object_list(box)
        return box[0]
