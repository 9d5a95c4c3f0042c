"""TEDUO's three steps, for Synth's 500 training goals on each level's dataset."""

import os
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from teduo_gym.agents.teduo.prompting import END, PLAN_WORDS
from teduo_gym.agents.teduo.solvers.mdp import MDPs
from teduo_gym.agents.teduo.solvers.practice import ModelTeacher
from teduo_gym.agents.teduo.solvers.qlearning import DISCOUNT
from teduo_gym.agents.teduo.solvers.state_hashes import StateKeys
from teduo_gym.agents.teduo.student.rounds import Rounds
from teduo_gym.agents.teduo.student.settings import Finetuning
from teduo_gym.core.cells import ACTIONS
from teduo_gym.core.files import PRETRAINED
from teduo_gym.world.learning.learner import learn_rules
from teduo_gym.world.steps import Steps
from timed.bench import Race, clock, dataset, labels, prepare, seconds, stock_model  # noqa: F401

SAMPLED_GOALS, EXAMPLES = 6, int(os.environ.get("TEDUO_BENCHMARK_EXAMPLES") or 960)


def step_1(level):
    data = dataset(level)
    return seconds(lambda: labels(data), 2)


def model_solver(level):
    data = dataset(level)
    return seconds(lambda: learn_rules(Steps.of(data)))


def tabular_solver(level):
    """From the dataset to every reached goal's table, abstraction included."""
    marked = labels(data := dataset(level))

    def solve(numbers):
        mdps = MDPs(data, marked)
        for number in numbers:
            _ = mdps[number].q

    solve([0])
    return seconds(lambda: solve(np.flatnonzero(marked.successes)), 1)


def numpy_solver(level):
    """The update alone, on MDPs made for it, for a sample of the reached goals and scaled up to all."""
    marked = labels(data := dataset(level))
    steps, reached, total = Steps.of(data), np.flatnonzero(marked.successes), 0.0
    for number in reached[np.linspace(0, len(reached) - 1, SAMPLED_GOALS, dtype=int)]:
        _, numbers = np.unique(StateKeys.of(data, steps)(marked.clauses[number]), return_inverse=True)
        mdp = numbers[steps.rows], steps.action, marked.rewards(steps, number), numbers[steps.rows + 1]
        total += seconds(lambda mdp=mdp: papers_update(*mdp), 1)
    return total * len(reached) / SAMPLED_GOALS


def papers_update(states, actions, rewards, next_states, rate=0.1, tolerance=1e-6):
    """Appendix B.4, on all transitions at once."""
    q = np.zeros((len(ACTIONS), max(states.max(), next_states.max()) + 1))  # this way round, `max` is quick
    places = np.ravel_multi_index((actions, states), q.shape)
    while True:
        old = q.take(places)
        change = rate * (np.where(rewards, 1, DISCOUNT * q.max(axis=0).take(next_states)) - old)
        before = q.copy()
        q.put(places, old + change)
        if np.abs(q - before).max() < tolerance:
            return q


def teacher(level):
    data = dataset(level).head(100_000)
    return ModelTeacher(learn_rules(Steps.of(data)), data, labels(data), Finetuning())


def teaching(level):
    source = teacher(level)
    return 1e3 * seconds(lambda: source.examples(EXAMPLES, np.random.default_rng(0)), 2) / EXAMPLES


class Drawn:
    """A teacher whose examples were drawn beforehand."""

    def __init__(self, level):
        self.drawn = teacher(level).examples(EXAMPLES, np.random.default_rng(0))

    def examples(self, count, rng, student=None):
        self.last_asked = clock()
        return self.drawn[:count]


def finetuning(level):
    """With its validation and its checkpoint."""
    from teduo_gym.agents.teduo.student.finetune import finetune

    def train(source):
        with tempfile.TemporaryDirectory() as name:
            settings = Finetuning(examples=EXAMPLES, rounds=1)
            finetune(Rounds(source, settings), Path(name, "best"), Path(name, "last"))
            return clock() - source.last_asked  # once the model is loaded

    return 1e3 * min(map(train, [Drawn(level)] * 2)) / EXAMPLES


def stock_trainer(level, small_head=False):
    """The same layers, width, rank, batch size and precision, with batches of like length.

    With `small_head` it too computes logits for the plan's words alone.
    """
    import peft
    import torch
    import transformers

    from teduo_gym.agents.teduo.student.narrowing import find_narrowing
    from teduo_gym.models.devices import best_device, best_dtype

    def train(examples):
        dtype, settings = best_dtype(best_device()), Finetuning()
        tokenizer, model = stock_model(
            settings, find_narrowing(settings, [example.text for example in examples]), dtype=dtype
        )
        lora = peft.LoraConfig(
            r=settings.lora_rank, lora_alpha=settings.lora_alpha, target_modules="all-linear"
        )
        if small_head:
            model.set_output_embeddings(
                torch.nn.Linear(model.base_model.config.hidden_size, len(PLAN_WORDS), False, dtype=dtype)
            )
            model.config.vocab_size = len(PLAN_WORDS)
        places = {
            tokenizer.encode(f" {word}", add_special_tokens=False)[0]: n for n, word in enumerate(PLAN_WORDS)
        }
        rows = []
        for prompt, plan, _ in examples:
            prompt, plan = (
                tokenizer.encode(text, add_special_tokens=False) for text in (prompt, f" {plan} {END}")
            )
            wanted = [places.get(token, -100) for token in plan] if small_head else plan
            rows.append({"input_ids": prompt + plan, "labels": [-100] * len(prompt) + wanted})
        with tempfile.TemporaryDirectory() as name:
            arguments = transformers.TrainingArguments(
                name,
                per_device_train_batch_size=settings.batch_size,
                num_train_epochs=1,
                bf16=dtype == torch.bfloat16,
                use_cpu=best_device().type == "cpu",
                train_sampling_strategy="group_by_length",
                save_strategy="no",
                disable_tqdm=True,
                report_to="none",
            )
            collator = transformers.DataCollatorForSeq2Seq(tokenizer)
            trainer = transformers.Trainer(peft.get_peft_model(model, lora), arguments, collator, rows)
            trainer.remove_callback(transformers.PrinterCallback)
            return seconds(trainer.train, 1)

    return 1e3 * min(map(train, [Drawn(level).drawn] * 2)) / EXAMPLES


def optimising(level, stock=False):
    """One update of the shipped agent's adapters, from their gradients."""
    import torch

    from teduo_gym.agents.teduo.student.distributed import Team
    from teduo_gym.agents.teduo.student.model import Student
    from teduo_gym.agents.teduo.student.optimizer import MOMENTUM, Optimizer
    from teduo_gym.models.devices import best_device, best_dtype

    student = Student.load(PRETRAINED / "teduo" / "student.safetensors", best_dtype(best_device()))
    adapters = {name: weight for name, weight in student.trained().items() if "lora_" in name}
    if stock:
        step = torch.optim.Muon(adapters.values(), momentum=MOMENTUM, ns_steps=4).step
    else:
        step = partial(Optimizer(adapters, Team()).step, 1e-3, 1.0)
    gradients = [torch.randn_like(weight) for weight in adapters.values()]

    def update():
        for weight, gradient in zip(adapters.values(), gradients, strict=True):
            weight.grad = gradient
        step()

    return 1e3 * seconds(update, 20)


RACES = [
    Race("step 1", "s", step_1),
    Race("step 2, model solver", "s", model_solver),
    Race("step 2, tabular solver", "s", tabular_solver, "the paper's update in NumPy", numpy_solver),
    Race("step 3, drawing examples", "ms an example", teaching),
    Race(
        "step 3, training",
        "ms an example",
        finetuning,
        "Trainer with peft",
        stock_trainer,
        small_head=partial(stock_trainer, small_head=True),
    ),
    Race(
        "step 3, optimiser",
        "ms an update",
        optimising,
        "torch.optim.Muon",
        partial(optimising, stock=True),
        ("Synth",),
    ),
]
