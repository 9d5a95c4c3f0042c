"""NMVN: instructions followed by composing world value functions (Cohen et al., 2022).

`pretrain` learns the value functions, `algebra` combines them, `composer` chooses a combination for
a mission, and `learner` trains that choice by the protocol in `practice`.
"""

from teduo_gym.agents.nmvn.algebra import Expression, task
from teduo_gym.agents.nmvn.policy import ComposedPolicy, NMVNPolicy

__all__ = ["ComposedPolicy", "Expression", "NMVNPolicy", "task"]
