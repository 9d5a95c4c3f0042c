"""The table of methods: what each sees, and how each is made."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from teduo_gym.baselines import il_bot
from teduo_gym.baselines.gcrl import GCRL
from teduo_gym.baselines.neural import Learner
from teduo_gym.baselines.prompted import PromptedPolicy, choose_examples
from teduo_gym.comparison.settings import Comparison
from teduo_gym.comparison.tuning import Settings, folder_name, tune
from teduo_gym.core import files
from teduo_gym.runs.folder import RunFolder

Made = tuple[Path, dict[str, Any]]  # the agent's folder, and an account of any training


@dataclass(frozen=True)
class Method:
    about: str
    learns_from: str
    sees: str
    make: Callable[[Comparison, Path, int], Made]  # (comparison, a folder of its own, which repeat this is)
    depends_on: tuple[str, ...] = ()  # the options that shape what `make` returns
    seeded: bool = False  # whether other data, or training again, would give another policy
    slow: bool = False
    needs: str | None = None  # an optional library

    @property
    def is_budgeted(self) -> bool:
        return "updates" in self.depends_on


def _teduo(comparison: Comparison, folder: Path, repeat: int) -> Made:
    """The run's agent or, for a later seed or the other view, another run on that seed's data."""
    run = comparison.run
    if repeat or not comparison.has_runs_view:
        changes = {} if comparison.has_runs_view else {"view": comparison.view, "solver": "model"}
        dataset = str(comparison.source(repeat).data)
        run = comparison.again(
            RunFolder(folder / "run"), repeat, "finetune", dataset=dataset, workers=1, **changes
        )
    training = files.read_json(run.training, "training")
    account = {name: training[name] for name in ("updates", "seconds", "threads") if name in training}
    return run.agent, account | {"curves": comparison.relative(run.curves)}


def _planner(comparison: Comparison, folder: Path, repeat: int) -> Made:
    return comparison.source(repeat).planner, {}


def _nothing(comparison: Comparison, folder: Path, repeat: int) -> Made:
    return folder, {}


def _gcrl(comparison: Comparison, folder: Path, repeat: int) -> Made:
    material = comparison.material(repeat)
    GCRL(material.data, material.labels, material.reader).save(folder)
    return folder, {}


def _prompted(comparison: Comparison, folder: Path, repeat: int, *, examples: int) -> Made:
    shown = choose_examples(comparison.material(), examples) if examples else []
    PromptedPolicy(comparison.open_model(), shown, comparison.options.questions).save(folder)
    return folder, {}


def _tuned(
    learner: Callable[[Comparison, int], Callable[..., Learner]], candidates: Sequence[Settings], **fixed: Any
) -> Callable[[Comparison, Path, int], Made]:
    def make(comparison: Comparison, folder: Path, repeat: int) -> Made:
        new = partial(learner(comparison, repeat), seed=comparison.seed(repeat), **fixed)
        episodes = comparison.options.validation_episodes
        curves = comparison.curves(folder.parent.name, repeat)
        policy, account = tune(
            new, candidates, comparison.env, comparison.budget, episodes, comparison.view, curves
        )
        policy.save(folder)
        return folder, account | {"curves": comparison.relative(curves / folder_name(account["chosen"]))}

    return make


# These modules import their libraries, so they are imported only if their rows are asked for.
def _gcbc(comparison: Comparison, repeat: int) -> Callable[..., Learner]:
    from teduo_gym.baselines.gcbc import GCBC

    return partial(GCBC, comparison.material(repeat))


def _cql(comparison: Comparison, repeat: int) -> Callable[..., Learner]:
    from teduo_gym.baselines.cql import CQL

    return partial(CQL, comparison.material(repeat))


def _ppo(comparison: Comparison, repeat: int) -> Callable[..., Learner]:
    from teduo_gym.baselines.ppo import PPO

    material = comparison.material(repeat)
    return partial(PPO, comparison.env, material.reader, rules=material.rules, view=comparison.view)


def _il_bot(comparison: Comparison, repeat: int) -> Callable[..., Learner]:
    preset = il_bot.PAPER if comparison.options.preset == "paper" else il_bot.CPU
    material = comparison.material(repeat)

    def make(rate_factor: float, **others: Any) -> Learner:
        rate = rate_factor * preset.learning_rate
        return il_bot.ILBot(material, preset=preset, learning_rate=rate, **others)

    return make


HORIZONS = [{"horizon": steps} for steps in (8, 24, 64)]
CONSERVATISMS = [{"conservatism": alpha} for alpha in (0.3, 1.0, 4.0)]
RATES = [{"rate_factor": factor} for factor in (1.0, 0.4, 2.0)]
EXPLORATIONS = [
    {"entropy": 0.01, "learning_rate": 1e-3},
    {"entropy": 0.01, "learning_rate": 3e-4},
    {"entropy": 0.04, "learning_rate": 1e-3},
]

RAW, ABSTRACTED = "raw state, goal text", "abstracted state"
STEP_1, STEP_2 = "step 1's labels", "step 2's plans"
_learned = partial(Method, depends_on=("updates", "seconds", "validation_episodes"), seeded=True)
_imitator = partial(_learned, depends_on=("updates", "seconds", "validation_episodes", "preset"))
_untuned = partial(Method, sees="state as text, goal text", depends_on=("model", "questions"), slow=True)

METHODS: Mapping[str, Method] = {
    "teduo": Method("The run's fine-tuned language model.", STEP_2, ABSTRACTED, _teduo, seeded=True),
    "planner": Method(
        "Search in the rules that the run learned, at every episode.",
        "transitions",
        "abstracted state; searches",
        _planner,
        seeded=True,
    ),
    "gcbc": _learned(
        "Goal-conditioned behavioural cloning: d3rlpy's DiscreteBC.",
        STEP_1,
        RAW,
        _tuned(_gcbc, HORIZONS),
        needs="d3rlpy",
    ),
    "gcbc-abstract": _learned(
        "GCBC, given TEDUO's reading of the goal and its prompt.",
        STEP_1,
        ABSTRACTED,
        _tuned(_gcbc, HORIZONS, abstracted=True),
        needs="d3rlpy",
    ),
    "gcrl": Method(
        "Each training goal's Q-table; random where it has no entry.", STEP_1, ABSTRACTED, _gcrl, seeded=True
    ),
    "cql": _learned(
        "Conservative Q-learning: d3rlpy's DiscreteCQL.",
        STEP_1,
        ABSTRACTED,
        _tuned(_cql, CONSERVATISMS),
        needs="d3rlpy",
    ),
    "il-bot": _imitator(
        "BabyAI's imitation learner: attention GRU, CNN with FiLM, LSTM.", STEP_2, RAW, _tuned(_il_bot, RATES)
    ),
    "il-bot-abstract": _imitator(
        "The IL-bot, given TEDUO's reading of the goal and its prompt.",
        STEP_2,
        ABSTRACTED,
        _tuned(_il_bot, RATES, abstracted=True),
    ),
    "lm": _untuned(
        "The untuned language model, with a plain prompt.", "nothing", make=partial(_prompted, examples=0)
    ),
    "lm-cot": _untuned(
        "The untuned language model, with examples and chain of thought.",
        "2 of step 2's plans",
        make=partial(_prompted, examples=2),
    ),
    "ppo": _learned(
        "Stable-Baselines3's PPO. It alone plays in the env and is told the reward.",
        "ONLINE, with reward",
        ABSTRACTED,
        _tuned(_ppo, EXPLORATIONS),
        needs="stable_baselines3",
    ),
    "random": Method("Uniformly random actions.", "nothing", "nothing", _nothing),
    "bot": Method("MiniGrid's scripted BabyAI bot.", "nothing", "the SIMULATOR", _nothing),
}
