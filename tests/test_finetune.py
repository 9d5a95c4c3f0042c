"""Fine-tuning gives one student, wherever its examples are drawn and however often it is stopped."""

from dataclasses import replace

import numpy as np
import pytest

from teduo_gym.agents.teduo.labels import label
from teduo_gym.agents.teduo.solvers.practice import ModelTeacher
from teduo_gym.agents.teduo.student import finetune as finetuning
from teduo_gym.agents.teduo.student.rounds import Rounds
from teduo_gym.agents.teduo.student.settings import Finetuning
from teduo_gym.core import files
from teduo_gym.world.rule_files import shipped_rules
from teduo_gym.world.steps import Steps

SETTINGS = Finetuning(layers=1, width=32, lora_rank=4, examples=96, rounds=4, batch_size=8)


class Stopping(Rounds):
    def draw(self, number, student):
        if number == self.settings.rounds:
            raise KeyboardInterrupt
        return super().draw(number, student)


@pytest.fixture(scope="module")
def teacher(synth_data, reader):
    goals = [(text, reader.read(text)) for text in ("pick up a ball", "open a door", "go to a box")]
    return ModelTeacher(shipped_rules(), synth_data, label(Steps.of(synth_data), goals), SETTINGS)


def test_neither_a_second_process_nor_a_stop_changes_the_student(teacher, tmp_path, monkeypatch):
    def train(rounds, name, may_spawn=False):
        finetuning.finetune(rounds, tmp_path / f"{name}.best", tmp_path / name, may_spawn)
        return files.read_arrays(tmp_path / name, "checkpoint")[0]

    monkeypatch.setattr(finetuning, "WORTH_A_PROCESS", 1)
    with pytest.raises(KeyboardInterrupt):
        train(Stopping(teacher, SETTINGS), "stopped")
    rounds = Rounds(teacher, SETTINGS)
    np.testing.assert_equal(train(rounds, "stopped"), train(rounds, "apart", may_spawn=True))


def test_the_student_is_followed_only_once_it_has_had_a_round_of_training(teacher):
    def followed(**changes):
        rounds = Rounds(teacher, replace(SETTINGS, **changes))
        return [number for number in range(rounds.settings.rounds) if rounds.follows(number)]

    assert followed() == [2, 3]
    assert followed(rounds=20) == list(range(3, 20))
    assert followed(student_share=0.0) == []
