"""Step 3: fine-tune the language model on a teacher's plans (the paper's section 3.3)."""

import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tqdm.auto import tqdm

from teduo_gym.agents.teduo.prompting import Example
from teduo_gym.agents.teduo.student.model import Row, Student
from teduo_gym.agents.teduo.student.narrowing import Narrowing, find_narrowing
from teduo_gym.agents.teduo.student.optimizer import Optimizer
from teduo_gym.agents.teduo.student.rounds import Rounds
from teduo_gym.core import files, parallel
from teduo_gym.core.curves import VALIDATION_LOSS, Curves
from teduo_gym.models.devices import best_device, best_dtype

POINTS = 10  # of the training curve, in each round
WORTH_A_PROCESS = 2000  # examples
FOLLOWED = "followed."  # in a checkpoint, the weights that the next round's examples were drawn with


def finetune(
    rounds: Rounds,
    best: Path,
    checkpoint: Path,
    may_spawn: bool = False,
    progress: bool = False,
    curve_folder: Path | None = None,
) -> dict[str, Any]:
    """Write the student with the lowest validation loss to `best`, and return the losses and the cost.

    Every round has its own seed, so resuming from `checkpoint` ends as an uninterrupted run would.
    """
    settings, team, validation = rounds.settings, rounds.team, rounds.validation()
    state, history = _begin(rounds, validation, checkpoint)
    torch.manual_seed(rounds.seed)
    texts = [example.prompt for example in validation if settings.prompt == "direct"]
    student = Student(settings, best_dtype(best_device()), narrowing=Narrowing.among(state), texts=texts)
    optimizer, losses = Optimizer(student.trained(), team), history["validation_losses"]
    started = time.perf_counter() - history["seconds"]
    curves = Curves(curve_folder if team.leads else None, piece=len(losses))
    seen, total = (rounds.size * settings.epochs * count for count in (len(losses), settings.rounds))
    bar = tqdm(desc="finetune", total=total, initial=seen, disable=not progress)

    def order(number: int) -> Future[list[Example]]:
        return start(partial(rounds.draw, number, student.answerer() if rounds.follows(number) else None))

    with bar, _drawing(student, may_spawn) as start:
        if any(name.startswith(FOLLOWED) for name in state):
            student.set_weights(state, FOLLOWED)
        coming = order(len(losses))
        if losses:
            optimizer.restore(state)
        for number in range(len(losses), settings.rounds):
            examples, coming = coming.result(), order(number + 1)
            state |= student.weights(FOLLOWED) if rounds.follows(number + 1) else {}
            rng = rounds.rng(number).spawn(1)[0]
            torch.manual_seed(int(rng.integers(2**31)))
            rows = student.train().tokenize(examples)
            batches = [b for _ in range(settings.epochs) for b in _batches(rows, settings.batch_size, rng)]
            for step, batch in enumerate(batches):
                done = (number + (step + 0.5) / len(batches)) / settings.rounds
                rate = settings.learning_rate * min(done / settings.warmup, 1 - done)
                loss = accumulate(student, batch)
                optimizer.step(rate, settings.max_grad_norm)
                curves.add_loss(number * len(batches) + step + 1, loss, len(batches) // POINTS)
                bar.update(len(batch))

            losses.append(_validate(student.eval(), validation))
            history |= {"updates": (number + 1) * len(batches), "seconds": time.perf_counter() - started}
            curves.add(VALIDATION_LOSS, history["updates"], losses[-1])
            curves.write()
            if team.leads and losses[-1] == min(losses):
                student.save(best)
            if team.leads:
                files.write_arrays(checkpoint, "checkpoint", state | optimizer.state(), history)
            bar.set_postfix(validation_loss=f"{losses[-1]:.3f}")
    return history


def _begin(
    rounds: Rounds, samples: Sequence[Example], checkpoint: Path
) -> tuple[files.Arrays, dict[str, Any]]:
    """The checkpoint's arrays and history or, if there is none, the narrowing and an empty history."""
    if checkpoint.exists():
        return files.read_arrays(checkpoint, "checkpoint")
    # Neighbours come from one episode, and are much alike.
    texts = [samples[row].text for row in np.random.default_rng(0).permutation(len(samples))]
    narrowing = rounds.team.agree(find_narrowing(rounds.settings, texts) if rounds.team.leads else None)
    cost = {"seconds": 0.0, "threads": torch.get_num_threads(), "processes": rounds.team.size}
    return narrowing.arrays() if narrowing else {}, {"validation_losses": [], **cost}


@contextmanager
def _drawing(student: Student, may_spawn: bool) -> Iterator[parallel.Start]:
    """A small student trains on one thread less, which leaves a core to the process that draws its examples.

    It does so even if none is spawned, since the number of threads can change how sums are rounded. A user's own
    abstraction may be an object that no other process can make.
    """
    threads, settings = torch.get_num_threads(), student.settings
    is_shared = student.is_small and settings.examples >= WORTH_A_PROCESS and not settings.abstraction
    torch.set_num_threads(max(threads - is_shared, 1))
    try:
        with parallel.helper(is_shared and may_spawn) as start:
            yield start
    finally:
        torch.set_num_threads(threads)


def accumulate(student: Student, batch: Sequence[Row]) -> float:
    """Add the gradient of the batch's mean loss to the weights', a few examples at a time. Returns that loss."""
    size, total = student.settings.micro_batch_size or len(batch), 0.0
    for first in range(0, len(batch), size):
        rows = batch[first : first + size]
        loss = student.loss(rows) * (len(rows) / len(batch))
        loss.backward()
        total += loss.item()
    return total


def _batches(rows: Sequence, size: int, rng: np.random.Generator) -> list[list]:
    """Batches of like length, so that little is spent on padding, in random order."""
    order = np.argsort([len(tokens) for tokens, _ in rows] + rng.uniform(0, 3, len(rows)))
    return [[rows[row] for row in order[at : at + size]] for at in rng.permutation(range(0, len(rows), size))]


@torch.no_grad()
def _validate(student: Student, examples: Sequence[Example]) -> float:
    size = student.settings.micro_batch_size or student.settings.batch_size
    batches = _batches(student.tokenize(examples), size, np.random.default_rng(0))
    return sum(student.loss(batch).item() * len(batch) for batch in batches) / len(examples)
