"""One JSON request to a server, bounded in time, in size and in tries."""

import json
import os
import time
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import urllib3

from teduo_gym.core.errors import ConfigError, ModelError
from teduo_gym.models.addresses import FORM, KEY, api_key

T = TypeVar("T")

TIMEOUT = "TEDUO_TIMEOUT"
DEFAULT_SECONDS, CONNECT_SECONDS = 120.0, 10.0
PAUSES = (0.5, 2.0, 8.0)  # before each further try
MAX_RETRY_AFTER = 30
MAX_REPLY_BYTES = 64 << 20
CONNECTIONS = 16


class Declined(ModelError):
    """The server is up, and answers this request with an error."""

    said = ""


class Rejected(Declined):
    """The server will not take this request as it is written."""


class Missing(Declined):
    """The server has no such path, or no such model."""


def post(url: str, body: dict[str, Any], parse: Callable[[Any], T]) -> T:
    """`parse` of the reply. A reply that it cannot take apart counts as lost, and is asked for again."""
    for pause in (*PAUSES, 0):
        kind: type[ModelError] = ModelError
        try:
            response, content = _send(url, body)
            if response.status == 200:
                return parse(json.loads(content))
        except ConfigError:
            raise
        except (urllib3.exceptions.HTTPError, OSError) as error:
            fault = _quote(str(error))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            fault = f"the reply is empty, cut short or not a completion: {_quote(content)}"
        else:
            fault = f"HTTP {response.status}: {_quote(content)}"
            kind = Declined if response.status == 500 else ModelError
            if response.status == 501 or (response.status < 500 and response.status not in (408, 429)):
                raise _refusal(url, response.status, fault)
            if pause and (wanted := response.headers.get("Retry-After", "")).isdecimal():
                pause = min(float(wanted), MAX_RETRY_AFTER)
        time.sleep(pause)
    raise kind(
        f"No answer from {url} in {len(PAUSES) + 1} tries ({fault}). "
        f"Check that the server is up. If it is only slow, set {TIMEOUT} above {_seconds():g} seconds."
    )


def _send(url: str, body: dict[str, Any]) -> tuple[urllib3.BaseHTTPResponse, bytearray]:
    seconds, key, content = _seconds(), api_key(), bytearray()
    deadline = time.monotonic() + seconds
    with _pool().request(
        "POST",
        url,
        json=body,
        headers={"Authorization": f"Bearer {key}"} if key else {},
        timeout=urllib3.Timeout(connect=min(seconds, CONNECT_SECONDS), read=seconds),
        retries=False,
        redirect=False,  # nothing, and least of all the key, goes to an address that the user did not name
        preload_content=False,
    ) as response:
        while piece := response.read1(1 << 16):  # urllib3's own timeout starts again at every byte
            content += piece
            if time.monotonic() > deadline or len(content) > MAX_REPLY_BYTES:
                raise TimeoutError("the reply does not end")
    return response, content


def _refusal(url: str, status: int, fault: str) -> ModelError:
    head = f"{url} refuses the request ({fault})."
    if status < 400:
        return ModelError(f"{url} redirects (HTTP {status}), which is never followed. Give the final URL.")
    if status in (401, 403):
        return ModelError(f"{head} Put its key in {KEY}.")
    if status in (400, 413, 422):
        error = Rejected(f"{head} Check the model's name after the '#', and the server's context length.")
        error.said = fault
        return error
    return Missing(f"{head} Check the path and the model's name, as in {FORM}.")


def _quote(said: str | bytearray) -> str:
    """The start of what a server said. Some repeat the key that they were sent."""
    text = said if isinstance(said, str) else said.decode(errors="replace")
    if key := api_key():
        for spelling in (key, json.dumps(key)[1:-1], key.replace("/", r"\/")):
            text = text.replace(spelling, "***")
    return repr(text[:300])


def _seconds() -> float:
    try:
        if 0 < (seconds := float(os.environ.get(TIMEOUT) or DEFAULT_SECONDS)) <= 86_400:
            return seconds
    except ValueError:
        pass
    raise ConfigError(f"{TIMEOUT} is {os.environ[TIMEOUT]!r}. Give a number of seconds, up to a day.")


@cache
def _pool() -> urllib3.PoolManager:
    return urllib3.PoolManager(maxsize=CONNECTIONS)
