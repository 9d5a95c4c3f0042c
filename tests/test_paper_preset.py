"""`--preset paper`: the goal's own text, whole plans, and one copy of the model."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import teduo_gym
from teduo_gym.agents.teduo.labels import label
from teduo_gym.agents.teduo.policy import TeduoPolicy
from teduo_gym.agents.teduo.prompting import Example, read_plan
from teduo_gym.agents.teduo.solvers.practice import ModelTeacher
from teduo_gym.agents.teduo.student.export import export_checkpoint
from teduo_gym.agents.teduo.student.finetune import accumulate
from teduo_gym.agents.teduo.student.model import Student
from teduo_gym.agents.teduo.student.settings import PAPER
from teduo_gym.core.cells import ACTIONS, DONE
from teduo_gym.envs.registry import find_spec, make_env
from teduo_gym.models.devices import best_device, best_dtype
from teduo_gym.world.rule_files import shipped_rules

SMALL = replace(PAPER, layers=1, lora_rank=4, lora_alpha=4, lora_dropout=0.0)


@pytest.fixture(scope="module")
def student():
    return Student(SMALL)


def test_examples_hold_the_goals_text_and_every_action(synth_data, synth_steps, reader):
    text = "Grab a ball"
    labels = label(synth_steps, [(text, reader.read(text))])
    examples = ModelTeacher(shipped_rules(), synth_data, labels, SMALL).examples(12, np.random.default_rng(0))
    for prompt, plan, _ in examples:
        assert prompt.endswith(f"GOAL: {text}\nACTIONS:")
        assert plan.split() == [ACTIONS[action] for action in read_plan(plan)]
        assert plan.endswith("pickup")
    assert max(len(plan.split()) for _, plan, _ in examples) > 14


def test_the_policy_asks_once_and_plays_the_whole_answer(student, reader):
    env, planner = make_env(find_spec("BabyAI-UnlockPickup-v0")), teduo_gym.load("planner")
    text, (obs, _), plan, over = "Please grab the box", env.reset(seed=0), [], False
    while not over:
        plan.append(planner.predict(obs, text))
        obs, _, over, _, _ = env.step(plan[-1])
    policy, asked = TeduoPolicy(reader, student, shipped_rules()), []
    policy._answer = lambda prompts, *_: asked.extend(prompts) or [" ".join(ACTIONS[a] for a in plan)]
    obs, _ = env.reset(seed=0)
    for action in plan:
        assert policy.predict(obs, text) == action
        obs = env.step(action)[0]
    assert policy.predict(obs, text) == DONE
    (prompt,) = asked
    assert f"GOAL: {text}\n" in prompt
    assert "goal object" in prompt


def test_checkpointing_and_accumulation_leave_the_gradient_as_it_is(student, tmp_path):
    plain = Student(replace(SMALL, low_memory=False, micro_batch_size=None))
    plain.load_state_dict(student.state_dict())
    plans = ("left", "forward forward toggle", "right pickup")
    rows = student.tokenize([Example(f"GOAL: goal {plan}:", plan) for plan in plans])
    passes = []
    with student.backbone.layers[0].input_layernorm.register_forward_hook(lambda *_: passes.append(1)):
        assert accumulate(student.train(), rows) == pytest.approx(accumulate(plain.train(), rows), rel=1e-4)
    assert len(passes) == 2 * 2  # two micro-batches, each computed again in the backward pass
    for ours, wanted in zip(student.trained().values(), plain.trained().values(), strict=True):
        torch.testing.assert_close(ours.grad, wanted.grad, rtol=1e-2, atol=1e-3)

    student.save(tmp_path / "student")
    loaded = Student.load(tmp_path / "student")
    assert loaded.answerer() == loaded.answer  # with no second copy of the weights
    assert {weight.dtype for weight in loaded.parameters()} == {best_dtype(best_device())}


def test_an_export_keeps_the_precision_that_the_model_was_trained_in(student, reader, tmp_path):
    TeduoPolicy(reader, student, shipped_rules()).save(tmp_path / "agent")
    export_checkpoint(tmp_path / "agent", tmp_path / "out")
    weights = load_file(tmp_path / "out/model.safetensors")
    assert {weight.dtype for weight in weights.values()} == {best_dtype(best_device())}
