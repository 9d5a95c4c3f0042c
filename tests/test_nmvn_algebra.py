"""The Boolean algebra, exactly, on a corridor that value iteration solves."""

import operator

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from teduo_gym import GoalError
from teduo_gym.agents.nmvn import algebra, task
from teduo_gym.agents.nmvn.composer import soft_compose, straight_through, turns
from teduo_gym.agents.nmvn.pretrain import REWARD_MIN, extended_reward, td_target

LENGTH = 7
SPOTS = torch.tensor([0, 2, 3, 6])  # of a red key, a red ball, a blue key and a blue box
WANTS = {
    "nothing": set(),
    "object": {0, 1, 2, 3},
    "red": {0, 1},
    "key": {0, 2},
    "box": {3},
}
seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)


def solve(wanted):
    """Q[position, goal, action] for left, right and pickup. Steps cost 1/8, so all sums are exact."""
    here = torch.arange(LENGTH)
    after = torch.stack([(here - 1).clamp(min=0), (here + 1).clamp(max=LENGTH - 1), here], -1)
    picks = (here[:, None] == SPOTS)[..., None] & torch.tensor([False, False, True])
    pays = picks[:, sorted(wanted)].any(1, keepdim=True)
    ended, values = picks.any(1, keepdim=True), torch.zeros(LENGTH, len(SPOTS), 3)
    reward = extended_reward(torch.where(pays, 2.0, REWARD_MIN), ended, picks)
    for _ in range(2 * LENGTH):
        values = td_target((8 * reward).round() / 8, ended, values[after].transpose(1, 2))
    return values


VALUES = {name: solve(wanted) for name, wanted in WANTS.items()}

# Each expression comes with the set of goals that it stands for, worked out with Python's sets.
expressions = st.recursive(
    st.sampled_from([(task(name), wanted) for name, wanted in WANTS.items()]),
    lambda inner: (
        inner.map(lambda x: (~x[0], WANTS["object"] - x[1]))
        | st.builds(
            lambda join, x, y: (join(x[0], y[0]), join(x[1], y[1])),
            st.sampled_from([operator.and_, operator.or_]),
            inner,
            inner,
        )
    ),
    max_leaves=12,
)


def same(left, right):
    return torch.equal(left.compose(VALUES), right.compose(VALUES))


def test_the_corridor_matches_values_worked_by_hand():
    # From position 4, the box is two steps right. Given up on, the blue key one step left ends it sooner.
    assert VALUES["box"][4, 3].tolist() == [1.5, 1.75, 1.625]
    assert VALUES["red"][4, 3].tolist() == [-0.25, -0.375, -0.375]


@seeded
@given(expressions)
def test_composing_equals_solving_the_composed_task(pair):
    expression, wanted = pair
    assert torch.equal(expression.compose(VALUES), solve(wanted))


@seeded
@given(expressions, expressions, expressions)
def test_the_laws_of_boolean_algebra(first, second, third):
    a, b, c = first[0], second[0], third[0]
    for meet, join, top in (
        (operator.and_, operator.or_, "object"),
        (operator.or_, operator.and_, "nothing"),
    ):
        assert same(meet(a, b), meet(b, a))
        assert same(meet(meet(a, b), c), meet(a, meet(b, c)))
        assert same(meet(a, join(b, c)), join(meet(a, b), meet(a, c)))
        assert same(meet(a, join(a, b)), a)
        assert same(meet(a, task(top)), a)
        assert same(join(a, ~a), task(top))
        assert same(~meet(a, b), join(~a, ~b))


@seeded
@given(expressions)
def test_an_expression_prints_as_python_would_read_it(pair):
    expression, wanted = pair
    for goal in WANTS["object"]:
        assert eval(str(expression), {name: goal in goals for name, goals in WANTS.items()}) == (
            goal in wanted
        )


def test_depth_is_unlimited():
    deep = task("red")
    for _ in range(2001):
        deep = ~(deep & task("object"))
    assert same(deep, ~task("red"))
    assert str(deep).count("not") == 2001


def test_mistakes_name_the_remedy():
    with pytest.raises(TypeError, match="&"):
        _ = task("red") and task("key")
    with pytest.raises(TypeError, match=r"task\('key'\)"):
        task("red") & "key"
    with pytest.raises(GoalError, match="'banana'"):
        task("banana").compose(VALUES)
    with pytest.raises(GoalError, match="operator"):
        task("or")


def test_soft_operators_approach_the_exact_ones():
    red, key = VALUES["red"], VALUES["key"]
    assert torch.allclose(algebra.soft_conjunction(red, key, 1e-3), algebra.conjunction(red, key))
    assert torch.allclose(algebra.soft_disjunction(red, key, 1e-3), algebra.disjunction(red, key))


def test_the_recurrence_folds_from_left_to_right():
    arguments = 100 * torch.stack([VALUES["box"], VALUES["red"], VALUES["key"]])[None]
    composed = soft_compose(arguments, torch.tensor([[[0.0, 1.0], [1.0, 0.0]]]))[0]
    assert torch.allclose(composed / 100, ((task("box") | task("red")) & task("key")).compose(VALUES))


def test_straight_through_is_hard_forwards_and_soft_backwards():
    torch.manual_seed(0)
    logits = torch.zeros(3, requires_grad=True)
    choice = straight_through(logits)
    choice[0].backward()
    assert sorted(choice.tolist()) == pytest.approx([0, 0, 1])
    assert logits.grad.sign().tolist() == [1, -1, -1]


@seeded
@given(st.lists(st.booleans(), min_size=1, max_size=8))
def test_chosen_tokens_fill_the_slots_in_order(chosen):
    chances = torch.tensor([chosen]).float()
    attended = (turns(chances, 3) * chances)[0].nonzero().tolist()
    assert attended == [list(pair) for pair in enumerate(chances[0].nonzero()[:3, 0].tolist())]
