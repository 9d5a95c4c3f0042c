"""Real SB3 and d3rlpy models, brought into the harness."""

from functools import reduce

import d3rlpy
import gymnasium as gym
import numpy as np
import pytest
from contract import PolicyContract
from gymnasium.wrappers import (
    FilterObservation,
    FlattenObservation,
    FrameStackObservation,
    TransformAction,
    TransformObservation,
)
from minigrid.wrappers import MoveActionWrapper
from stable_baselines3 import DQN, PPO

from teduo_gym import TeduoError, evaluate
from teduo_gym.baselines.adapters import D3RLPyPolicy, SB3Policy, adapt
from teduo_gym.wrappers import AbstractObservation, FullObservation, RecordTransitions

SMALL = "MiniGrid-Empty-Random-5x5-v0"


def pose(env):
    return FlattenObservation(FilterObservation(env, ["position", "direction"]))


def built(config, env):
    algorithm = config.create()
    algorithm.build_with_env(env)
    return algorithm


class TestContract(PolicyContract):
    @pytest.fixture(scope="class", params=["sb3", "sb3 sampling", "d3rlpy"])
    @classmethod
    def policy(cls, request):
        env = gym.make(cls.env_id)
        if request.param == "d3rlpy":
            return adapt(built(d3rlpy.algos.DQNConfig(), FlattenObservation(env)))
        model = PPO("MultiInputPolicy", env, n_steps=64, seed=0)
        return adapt(model) if request.param == "sb3" else SB3Policy(model, deterministic=False)


def test_the_model_sees_and_does_what_it_would_in_its_own_wrappers(reader):
    def wrap(env):
        env = FlattenObservation(FrameStackObservation(AbstractObservation(env, reader), 3))
        return TransformAction(env, lambda action: 2 - action, gym.spaces.Discrete(3))

    plain, own = gym.make("Teduo/Synth-v0"), wrap(gym.make("Teduo/Synth-v0"))
    model = DQN("MlpPolicy", own, buffer_size=1, seed=0)
    policy, shown = SB3Policy(model, wrap), []
    model.q_net.features_extractor.register_forward_pre_hook(lambda _, inputs: shown.append(inputs[0][0]))
    (obs, _), (own_obs, _) = plain.reset(seed=0), own.reset(seed=0)
    for _ in range(8):
        action = policy.predict(obs)
        assert np.array_equal(shown[-1], own_obs)
        own_action = int(model.predict(own_obs, deterministic=True)[0])
        assert action == 2 - own_action
        obs, own_obs = plain.step(action)[0], own.step(own_action)[0]


def test_what_a_d3rlpy_model_learned_shows_in_its_score():
    def best(x, y, heading):
        wanted = 0 if x < 3 else 1  # east, then south
        return 2 if heading == wanted else 0 if (heading - wanted) % 4 == 1 else 1

    poses = np.array([(x, y, heading) for x in (1, 2, 3) for y in (1, 2, 3) for heading in range(4)])
    rows = np.hstack([np.eye(4)[poses[:, 2]], poses[:, :2]]).astype(np.float32)
    actions, last = np.array([best(*row) for row in poses]), np.arange(len(poses)) == len(poses) - 1
    dataset = d3rlpy.dataset.MDPDataset(rows, actions, np.zeros(len(rows)), last, action_size=7)
    d3rlpy.seed(0)
    model = d3rlpy.algos.DiscreteBCConfig(beta=0.0, learning_rate=3e-3).create()
    model.fit(dataset, 150, 150, show_progress=False, logger_adapter=d3rlpy.logging.NoopAdapterFactory())
    assert evaluate(D3RLPyPolicy(model, pose), SMALL, episodes=20, max_steps=10).success == 1


def test_d3rlpy_takes_tuples():
    def wrap(env):
        space = gym.spaces.Tuple([env.observation_space[key] for key in ("position", "carrying")])
        return TransformObservation(env, lambda obs: (obs["position"], obs["carrying"]), space)

    class Joined(d3rlpy.models.torch.VectorEncoder):
        def forward(self, parts):
            return super().forward(parts[0] + parts[1][:, :2])

    class Factory(d3rlpy.models.VectorEncoderFactory):
        def create(self, observation_shape):
            return Joined((2,))

    model = d3rlpy.algos.DQNConfig(encoder_factory=Factory()).create()
    model.create_impl([(2,), (3,)], 7)
    assert len(evaluate(D3RLPyPolicy(model, wrap), SMALL, episodes=2, max_steps=3).records) == 2


def test_errors_name_the_fix():
    model = PPO("MlpPolicy", pose(FullObservation(gym.make(SMALL))), n_steps=64)
    with pytest.raises(TeduoError, match="training wrappers as `wrap`"):
        evaluate(adapt(model), SMALL, episodes=1)
    with pytest.raises(TeduoError, match="no weights yet"):
        evaluate(adapt(d3rlpy.algos.DQNConfig().create()), SMALL, episodes=1)


def test_absolute_moves_are_played_as_turns_and_a_step():
    def wrap(env):
        return MoveActionWrapper(FlattenObservation(FrameStackObservation(pose(env), 2)))

    plain, own = (FullObservation(gym.make("BabyAI-PickupLoc-v0", max_steps=500)) for _ in range(2))
    own, moves, shown = wrap(own), [3, 1, 2, 2, 4, 0, 7, 1, 5, 3], []
    model = DQN("MlpPolicy", own, buffer_size=1)
    model.predict = lambda obs, *_: shown.append(obs) or (moves[len(shown) - 1], None)
    policy, obs, wanted = SB3Policy(model, wrap), plain.reset(seed=1)[0], [own.reset(seed=1)[0]]
    wanted += [own.step(move)[0] for move in moves[:-1]]
    while len(shown) < len(moves):
        obs = plain.step(policy.predict(obs))[0]
    assert np.array_equal(shown, wanted)


@pytest.mark.parametrize("place", range(3))
def test_absolute_moves_are_recorded_as_minigrids_own_actions(place):
    stack = [FullObservation, RecordTransitions]
    stack.insert(place, MoveActionWrapper)
    env = reduce(lambda inner, wrapper: wrapper(inner), stack, gym.make("MiniGrid-DoorKey-6x6-v0"))
    plain = RecordTransitions(FullObservation(gym.make("MiniGrid-DoorKey-6x6-v0")))
    env.reset(seed=0), plain.reset(seed=0)
    for move in np.random.default_rng(0).integers(8, size=100):
        env.step(move)
    recorded = env.get_wrapper_attr("transitions")
    for action in recorded.actions:
        plain.step(action)
    assert len(recorded) > 100 and plain.transitions.digest() == recorded.digest()
