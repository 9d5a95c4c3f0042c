from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from teduo_gym.agents.teduo.labels import label
from teduo_gym.agents.teduo.solvers.mdp import MDPs
from teduo_gym.agents.teduo.solvers.qlearning import graph_of, number_states, q_values
from teduo_gym.agents.teduo.solvers.state_hashes import StateKeys
from teduo_gym.agents.teduo.solvers.tabular import Paths, TabularTeacher
from teduo_gym.world.rule_files import shipped_rules

STATES, ACTIONS = 7, 3


def papers_update(states, actions, rewards, next_states, shape, alpha=0.1, gamma=0.7):
    """Appendix B.4, with each pair's target averaged over its observed outcomes."""
    q, counts = np.zeros(shape), np.zeros(shape)
    np.add.at(counts, (states, actions), 1)
    while True:
        targets = np.zeros(shape)
        np.add.at(targets, (states, actions), np.where(rewards, 1, gamma * q.max(1)[next_states]))
        q, old = (1 - alpha) * q + alpha * targets / np.maximum(counts, 1), q
        if np.abs(q - old).max() < 1e-9:
            return q


def columns(rows):
    return [
        np.array(column, kind)
        for column, kind in zip(zip(*rows, strict=True), ("i4", "u1", "?", "i4"), strict=True)
    ]


def solve(counted, shape):
    states, actions, rewards, next_states = columns(counted)
    return q_values(graph_of(states, actions, next_states, np.array(list(counted.values())), shape), rewards)


state = st.integers(0, STATES - 1)
row = st.tuples(state, st.integers(0, ACTIONS - 1), st.sampled_from([False] * 5 + [True]), state)


@given(st.lists(row, min_size=1, max_size=60))
def test_the_fast_solver_matches_the_papers_update_on_stochastic_data(rows):
    fast = solve(Counter(rows), (STATES, ACTIONS))
    np.testing.assert_allclose(fast, papers_update(*columns(rows), (STATES, ACTIONS)), atol=1e-5)


def test_a_long_chain_solved_by_hand():
    q = solve({(s, 0, s == 99, s + 1): 1 for s in range(100)}, (101, 2))
    np.testing.assert_allclose(q[:100, 0], 0.7 ** np.arange(99, -1, -1))
    assert not q[:, 1].any()  # never observed


def test_the_fast_solver_matches_the_papers_update_on_real_data(synth_data, synth_steps, reader):
    texts = ["pick up a key", "go to a key", "go to the tile (9,3)", "go to the tile (3,9)", "open a door"]
    labels = label(synth_steps, [(text, reader.read(text)) for text in texts])
    mdps, keys, rows = MDPs(synth_data, labels), StateKeys.of(synth_data, synth_steps), synth_steps.rows
    for number, clause in enumerate(labels.clauses):
        mdp, (distinct, states) = mdps[number], np.unique(keys(clause), return_inverse=True)
        rewards = labels.rewards(synth_steps, number)
        slow = papers_update(states[rows], synth_steps.action, rewards, states[rows + 1], mdp.q.shape)
        np.testing.assert_allclose(mdp.q[mdp.keys.argsort()], slow, atol=1e-5)
        assert mdp.q.max() == 1
        assert len(distinct) < len(set(keys(None)))


def test_whole_states_have_one_key_each(synth_data, synth_steps):
    states = [
        (s.grid.tobytes(), s.x, s.y, s.heading, s.hand) for episode in synth_data for s in episode.states
    ]
    keys = StateKeys.of(synth_data, synth_steps)(None).tolist()
    assert len(set(states)) == len(set(keys)) == len(set(zip(states, keys, strict=True)))


@given(st.lists(st.integers(0, 20), min_size=1))
def test_states_are_numbered_in_order_of_appearance(keys):
    order = list(dict.fromkeys(keys))
    numbers, firsts = number_states(np.array(keys, np.uint64))
    assert numbers.tolist() == [order.index(key) for key in keys]
    assert firsts.tolist() == [keys.index(key) for key in order]


def test_tabular_examples_are_even_over_kinds_and_end_in_success(synth_data, synth_steps, reader):
    texts = ["pick up a key", *(f"go to the tile ({x},3)" for x in range(8, 14))]
    labels = label(synth_steps, [(text, reader.read(text)) for text in texts])
    paths = Paths.solve(synth_data, labels, 200, seed=0)
    assert 0.4 < np.mean(paths.clauses == 0) < 0.6
    for clause, end in zip(paths.clauses, paths.bounds[1:], strict=True):
        assert labels.rewards(synth_steps, clause)[paths.rows[end - 1]]
    examples = TabularTeacher(shipped_rules(), synth_data, labels, paths, "compact").examples(
        300, np.random.default_rng(0)
    )
    plans = [example.plan for example in examples if example.prompt.startswith("take facing target")]
    assert plans.count("pickup") > 0.8 * len(plans)  # the data lack it in some states
