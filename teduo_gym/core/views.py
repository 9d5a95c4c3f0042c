"""The two views that an agent can have, by the names that options and tables give them."""

from typing import Literal, get_args

from teduo_gym.core.errors import ConfigError

ViewName = Literal["full", "partial"]

VIEWS = {"full": "the whole grid", "partial": "MiniGrid's own partial view"}


def check_view(view: object) -> None:
    if view not in get_args(ViewName):
        raise ConfigError(f"The view is {view!r}. Give 'full' or 'partial'.")
