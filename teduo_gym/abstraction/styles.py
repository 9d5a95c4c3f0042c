"""The names of the prompts. Kept apart from their code so that the command line starts quickly."""

from typing import Literal

Style = Literal["compact", "listing", "paper", "direct", "compact-v1"]
