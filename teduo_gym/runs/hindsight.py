"""A run's transitions cut into goal-conditioned episodes by step 1's labels."""

from pathlib import Path

import numpy as np

from teduo_gym.agents.teduo.labels import Labels
from teduo_gym.agents.teduo.solvers.starts import NothingToLearn, by_kind
from teduo_gym.core.errors import ConfigError
from teduo_gym.core.transitions import Trajectory, Transitions
from teduo_gym.datasets.exporting import LabelledEpisode
from teduo_gym.runs.folder import RunFolder
from teduo_gym.world.learning.learner import learn_rules
from teduo_gym.world.steps import Steps


def labelled_episodes(
    run: str | Path, count: int = 2000, failures: float = 0.2, seed: int = 0
) -> list[LabelledEpisode]:
    """Episodes drawn evenly over the kinds of goal. Each runs to its goal's first success, if it has one.

    About `failures` of them never succeed. Goals with several clauses or with places are left out.
    """
    if count < 1 or not 0 <= failures <= 1:
        raise ConfigError("Ask for at least one episode, and a share of failures from 0 to 1.")
    folder, rng = RunFolder(Path(run)), np.random.default_rng(seed)
    data, labels = Transitions.load(folder.data), Labels.load(folder.labels)
    steps = Steps.of(data)
    rules = learn_rules(steps)
    named = {
        labels.clauses[number]: (number, text)
        for text, number in labels.simple.items()
        if labels.successes[number]
    }
    if not (groups := by_kind(list(named))):
        raise NothingToLearn
    clauses = [clause for group in groups for clause in group]
    shares = [1 / (len(groups) * len(group)) for group in groups for _ in group]
    episodes = []
    for clause, wanted in zip(clauses, rng.multinomial(count, shares), strict=True):
        if not wanted:
            continue
        number, text = named[clause]
        firsts = dict(data.locate(row) for row in np.flatnonzero(labels.rewards(steps, number))[::-1])
        others = np.setdiff1d(range(len(data.lengths)), list(firsts))
        for _ in range(wanted):
            success = not len(others) or rng.random() >= failures
            drawn = int(rng.choice(list(firsts) if success else others))
            whole = data.trajectory(drawn)
            part = whole.head(firsts[drawn] + 1) if success else whole
            # An episode that ended on the collector's hidden goal is, for this goal, merely cut short.
            fatal = part.terminated and rules.step(part.states[-2], part.actions[-1])[1]
            episodes.append(
                LabelledEpisode(text, Trajectory(part.states, part.actions, success or fatal), success)
            )
    return [episodes[number] for number in rng.permutation(count)]
