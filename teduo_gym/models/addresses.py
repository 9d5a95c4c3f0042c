"""Servers' addresses: how they are written, and which of them may be sent anything.

A saved agent names its reader's server, and anyone can write such a file. So goals and the API key go only
to a server that the user has named: in an option or an argument, or in the variable `TEDUO_SERVERS`.
"""

from __future__ import annotations

import os
from dataclasses import dataclass
from urllib.parse import urlsplit

from teduo_gym.core.errors import ConfigError, ModelError

KEY, SERVERS = "TEDUO_API_KEY", "TEDUO_SERVERS"
FORM = "http://localhost:8000/v1#MODEL"


@dataclass(frozen=True)
class Address:
    root: str  # of the API, up to and with its "/v1"
    model: str  # empty to leave the choice to a server that has only one

    @classmethod
    def parse(cls, url: str) -> Address:
        """No error repeats `url`, which may hold a secret.

        >>> Address.parse("http://localhost:8000#org/model")
        Address(root='http://localhost:8000/v1', model='org/model')
        """
        try:
            parts = urlsplit(url)
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not (valid and url.isprintable()) or {" ", ","} & set(url.partition("#")[0]):
            raise ConfigError(f"A model's URL cannot be read. Write it like {FORM}.")
        if "@" in parts.netloc + parts.path or parts.query:
            raise ConfigError(
                "A model's URL is saved with the run, so it cannot hold a user name, a password or a query. "
                f"Write it like {FORM}, and put the key in {KEY}."
            )
        path = parts.path.rstrip("/") or "/v1"
        return cls(f"{parts.scheme}://{parts.netloc.lower()}{path}", parts.fragment)

    @property
    def naming(self) -> dict[str, str]:
        """The field of a request that chooses the model."""
        return {"model": self.model} if self.model else {}

    def allow(self) -> None:
        """Kept in the environment, so that worker processes inherit it."""
        if not self._is_allowed():
            os.environ[SERVERS] = ",".join([*_allowed(), self.root])

    def check_allowed(self) -> None:
        if not self._is_allowed():
            raise ModelError(
                f"A saved agent or run wants to ask the server at {self.root}, which would be sent your goals "
                f"and your {KEY}. If you trust it, set {SERVERS}={self.root}"
            )

    def _is_allowed(self) -> bool:
        return any(Address.parse(url).root == self.root for url in _allowed())


def api_key() -> str:
    """Read at each request and kept nowhere, so that no pickle or saved file can hold it."""
    key = os.environ.get(KEY, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise ConfigError(f"{KEY} holds characters that no key has. Set it to the key alone.")
    return key


def _allowed() -> list[str]:
    return os.environ.get(SERVERS, "").replace(",", " ").split()
