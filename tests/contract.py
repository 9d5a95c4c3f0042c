"""What every policy promises. Subclass `PolicyContract` with a `policy` fixture, and set `env_id` if need be."""

import copy

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor

import teduo_gym
from teduo_gym import GoalError


def rollout(policy, env, seed, steps=12):
    obs, _ = env.reset(seed=seed)
    actions = []
    for _ in range(steps):
        actions.append(policy.predict(obs))
        obs, _, terminated, truncated, _ = env.step(actions[-1])
        if terminated or truncated:
            break
    return actions


class PolicyContract:
    env_id = "Teduo/Synth-v0"

    @pytest.fixture
    def env(self):
        return gym.make(self.env_id, max_steps=12)

    def test_predicts_one_int_and_leaves_the_observation_alone(self, policy, env):
        obs, info = env.reset(seed=0)
        untouched = copy.deepcopy(obs)
        action = policy.predict(obs, info["goal"])
        assert type(action) is int
        assert env.action_space.contains(action)
        assert all(np.array_equal(obs[key], untouched[key]) for key in obs)

    def test_no_goal_means_the_observations_own(self, policy, env):
        obs, info = env.reset(seed=1)
        policy.reset(seed=0)
        implied = policy.predict(obs)
        policy.reset(seed=0)
        assert policy.predict(obs, info["goal"]) == implied

    def test_a_seed_repeats_an_episode(self, policy, env):
        policy.reset(seed=3)
        first = rollout(policy, env, 2)
        policy.reset(seed=3)
        assert rollout(policy, env, 2) == first

    def test_a_batch_keeps_each_envs_state_apart(self, policy, env):
        alone = []
        for seed in range(3):
            policy.reset(seed=seed)
            alone.append(rollout(policy, env, seed, steps=6))
        envs = gym.make_vec(self.env_id, 3, "sync", max_steps=12)
        obs, _ = envs.reset(seed=[0, 1, 2])
        for seed in range(3):
            policy.reset(seed=seed, env=seed)
        together = []
        for _ in range(6):
            together.append(policy.predict_batch(obs))
            obs = envs.step(together[-1])[0]
        assert [
            column[: len(own)] for column, own in zip(np.transpose(together).tolist(), alone, strict=True)
        ] == alone

    def test_explains_a_goal(self, policy, env):
        assert policy.explain(env.reset(seed=0)[1]["goal"]).strip()

    def test_works_with_sb3s_evaluate_policy(self, policy, env):
        returns, lengths = evaluate_policy(policy.as_sb3(), Monitor(env), 2, return_episode_rewards=True)
        assert len(returns) == 2
        assert all(1 <= length <= 12 for length in lengths)

    @pytest.mark.parametrize("goal", ["", " \n"])
    def test_refuses_an_empty_goal(self, policy, env, goal):
        with pytest.raises(GoalError, match="empty"):
            policy.predict(env.reset(seed=0)[0], goal)

    def test_errors_name_the_fix(self, policy, env):
        with pytest.raises(ValueError, match="obs, info = env"):
            policy.predict(env.reset(seed=0))
        with pytest.raises(ValueError, match=r"Pixels.*FullObservation"):
            policy.predict({"image": np.full((56, 56, 3), 255, np.uint8)}, "pick up a ball")
        with pytest.raises(TypeError, match="as_sb3"):
            policy.predict(env.reset(seed=0)[0], state=None)

    def test_acts_the_same_after_saving_and_loading(self, policy, env, tmp_path):
        if not hasattr(policy, "save"):
            pytest.skip("nothing to save")
        policy.save(tmp_path)
        assert {path.suffix for path in tmp_path.rglob("*.*")} <= {".json", ".safetensors"}
        loaded = teduo_gym.load(tmp_path)
        policy.reset(seed=0)
        loaded.reset(seed=0)
        assert rollout(loaded, env, 4) == rollout(policy, env, 4)
