"""Recorded episodes as captioned animations."""

import io
import textwrap
from collections.abc import Iterable, Iterator
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from teduo_gym.evaluation.report import Record
from teduo_gym.wrappers.partial import tiles_in_view

SIDE, CAPTION = 352, 68  # pixels
MAX_FRAMES = 80
FOG = np.array([24, 30, 56], np.uint8)
FRAME_MS, PAUSE_MS = 110, 1100


def animate(env: gym.Env, records: Iterable[Record]) -> bytes:
    """A GIF of the episodes, one after another. `env` is the one that they were played in."""
    frames, durations = [], []
    for record in records:
        episode = list(_frames(env, record))
        frames += episode
        durations += [PAUSE_MS if n in (0, len(episode) - 1) else FRAME_MS for n in range(len(episode))]
    gif = io.BytesIO()
    frames[0].save(gif, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0)
    return gif.getvalue()


def _frames(env: gym.Env, record: Record) -> Iterator[Image.Image]:
    env.reset(seed=record.seed, options=record.options)
    actions = record.actions[:MAX_FRAMES]
    level: Any = env.unwrapped
    seen = np.full((level.width, level.height), record.view == "full")
    for step, action in enumerate(actions):
        yield _draw(level, seen, record, f"step {step}")
        env.step(int(action))
    outcome = (
        f"done in {record.length} steps" if record.success else f"failed after {len(record.actions)} steps"
    )
    yield _draw(level, seen, record, outcome)


def _draw(level: Any, seen: NDArray[np.bool_], record: Record, status: str) -> Image.Image:
    """Adds what is in view to `seen`. With a partial view, that is lit, and tiles not yet seen lie in fog."""
    size, is_partial = max(SIDE // max(level.width, level.height), 1), record.view == "partial"
    picture = level.get_frame(highlight=is_partial, tile_size=size)
    if is_partial:
        seen |= tiles_in_view(level)
        hidden = ~seen.T.repeat(size, axis=0).repeat(size, axis=1)
        picture[hidden] = picture[hidden] // 4 + FOG
    frame = Image.new("RGB", (SIDE, SIDE + CAPTION), "white")
    frame.paste(Image.fromarray(picture), ((SIDE - picture.shape[1]) // 2, 0))
    pen, font = ImageDraw.Draw(frame), ImageFont.load_default(14)
    pen.text((8, SIDE + 6), textwrap.fill(record.goal, 48, max_lines=2, placeholder=" ..."), "black", font)
    if level.carrying:
        status += f", holding a {level.carrying.color} {level.carrying.type}"
    pen.text((8, SIDE + 46), status, "dimgrey", font)
    return frame
