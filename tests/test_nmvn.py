"""The shipped NMVN agent, and that each of its parts learns."""

import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
import torch
from contract import PolicyContract

import teduo_gym
from teduo_gym import GoalError
from teduo_gym.agents.nmvn import NMVNPolicy, task
from teduo_gym.agents.nmvn.composer import Composer
from teduo_gym.agents.nmvn.learner import NMVNLearner
from teduo_gym.agents.nmvn.network import GoalNetwork
from teduo_gym.agents.nmvn.practice import WARM_UP, Batch, learn_task
from teduo_gym.agents.nmvn.pretrain import pretrain
from teduo_gym.baselines.film_dqn import FiLMDQN
from teduo_gym.core import cells, files
from teduo_gym.core.curves import read_curves
from teduo_gym.core.errors import ConfigError, ModelError, ObservationError, StorageError
from teduo_gym.envs.pickup import LOGIC_TASKS, TASKS, PickupRooms
from teduo_gym.experiments import nmvn_stages as stages
from teduo_gym.experiments.nmvn import NMVNExperiment
from teduo_gym.wrappers import FullObservation

ENV = "Teduo/PickupObject-v0"


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(threads)


@pytest.fixture(scope="module")
def agent():
    return teduo_gym.load("nmvn")


@pytest.fixture
def room():
    return gym.make(ENV, tasks="red ball").reset(seed=0)[0]


class TestContract(PolicyContract):
    env_id = ENV

    @pytest.fixture
    def policy(self, agent):
        return agent


@pytest.mark.parametrize(
    ("env", "options"),
    [
        (ENV, {}),
        (ENV, {"tasks": [known.name for known in LOGIC_TASKS if stages.is_held_out(known)]}),
        ("BabyAI-PickupDistDebug-v0", {}),
    ],
)
def test_the_agent_follows_missions(agent, env, options):
    assert teduo_gym.evaluate(agent, env, episodes=40, max_steps=50, env_kwargs=options).success >= 0.95


def test_every_mission_is_read_as_exactly_the_objects_that_it_wants(agent):
    for known in TASKS.values():
        assert set(agent.values.objects(agent.read(known.mission())).tolist()) == known.wanted, known.name


@pytest.mark.parametrize(
    ("goal", "expression"),
    [
        ("  PICK-up  the Red ball!!\n", "red and ball"),
        ("pick up red ball", "red and ball"),
        ("Pick up a key, or a ball.", "key or ball"),
        ("pick up a box that is not red", "box and not red"),
        ("pick up a red or blue ball", "(red or blue) and ball"),
        ("pick up a key or a key", "key"),
        ("pick up a red or red ball", "red and ball"),
    ],
)
def test_explain_shows_the_expression(agent, goal, expression):
    assert f"is read as: {expression}\n" in agent.explain(goal)


@pytest.mark.parametrize(
    ("goal", "fault"),
    [
        ("open the door", "'open', 'door'"),
        ("go to the red ball", "'go', 'to'"),
        ("pick up the banana", "'banana'"),
        ("do not pick up the ball", "'do'"),
        ("don't pick up the ball", "'dont'"),
        ("pick up 2 balls", "'2', 'balls'"),
        ("pick up the 🔴 ball", "'🔴'"),
        ("pick up the key and the ball", "'and'"),
        ("pick up the ball on your left", "'on', 'your', 'left'"),
        ("pick up the red blue ball", "cannot place|incomplete"),
        ("pick up nothing", "'nothing'"),
        ("pick up the", "incomplete"),
        ("?!", "no mission like"),
        (" ", "empty"),
    ],
)
def test_goals_out_of_scope_are_refused(agent, room, goal, fault):
    with pytest.raises(GoalError, match=fault):
        agent.predict(room, goal)


@pytest.mark.parametrize(
    ("goal", "expression"),
    [
        ("grab the crimson ball", "red and ball"),
        ("pick up a red key or a blue ball", "(red and key) or (blue and ball)"),
        ("could you fetch any box that isn't green?", "box and not green"),
    ],
)
def test_unpractised_goals_go_through_the_reader(agent, goal, expression):
    assert str(agent.read(goal)) == expression


@pytest.mark.parametrize(
    ("level", "fault"),
    [
        ("BabyAI-Pickup-v0", "22×22"),
        ("MiniGrid-LavaGapS7-v0", "lava"),
        ("BabyAI-PickupDist-v0", "Nothing in"),
    ],
)
def test_rooms_out_of_scope_are_refused(agent, level, fault):
    obs, _ = FullObservation(gym.make(level)).reset(seed=0)
    obs["grid"][cells.pack(obs["grid"]) == cells.cell_of("ball", "red")] = cells.unpack(cells.EMPTY)
    with pytest.raises(GoalError, match=fault):
        agent.predict(obs, "pick up the red ball")


def test_a_partial_view_is_not_blamed_on_the_room(agent):
    obs, _ = gym.make("BabyAI-PickupDist-v0").reset(seed=0)
    with pytest.raises(ObservationError, match="FullObservation"):
        agent.predict(obs)


def test_a_full_hand_is_refused(agent, room):
    with pytest.raises(GoalError, match="holds a blue key"):
        agent.predict({**room, "carrying": cells.unpack(cells.cell_of("key", "blue"))})


def test_an_expression_is_followed_with_no_learning(agent):
    policy = agent.compose(~(task("red") | task("grey") | ~task("box")))
    options = {"tasks": "box that is neither red nor grey"}
    assert teduo_gym.evaluate(policy, ENV, episodes=30, max_steps=50, env_kwargs=options).success >= 0.95
    with pytest.raises(GoalError, match="No object is red and blue"):
        agent.compose(task("red") & task("blue"))


def test_a_saved_agent_acts_the_same(agent, tmp_path):
    agent.save(tmp_path)
    env = gym.make(ENV)
    rooms = [env.reset(seed=seed)[0] for seed in range(30)]
    assert np.array_equal(teduo_gym.load(tmp_path).predict_batch(rooms), agent.predict_batch(rooms))
    (tmp_path / "values.safetensors").write_bytes(b"cut short")
    with pytest.raises(StorageError, match=r"values\.safetensors"):
        NMVNPolicy.load(tmp_path)


def test_a_folder_that_holds_no_t5_is_reported(tmp_path):
    with pytest.raises(ModelError, match="Cannot load the language model"):
        Composer(["object"], model=str(tmp_path))


def test_pretraining_learns_from_reward():
    torch.manual_seed(0)
    rooms, network = PickupRooms(list(stages.PRETRAINED.values())), GoalNetwork(channels=24, blocks=1)
    values = pretrain(rooms, list(stages.PRETRAINED), 900, 0, network)
    for name, known in stages.PRETRAINED.items():
        assert set(values.objects(task(name)).tolist()) == known.wanted
    assert stages.success(values, task("red") & task("ball"), 100, np.random.default_rng(0)) > 0.4


def test_the_composer_learns_from_reward_and_recombines(agent):
    torch.manual_seed(0)
    learner, rng = NMVNLearner(agent.values, Composer(agent.values.names)), np.random.default_rng(0)
    rooms = PickupRooms([TASKS["green box"], TASKS["blue key"]])
    first, second = (learn_task(learner, rooms, number, 2000, rng) for number in range(2))
    assert first.passed and first.steps > WARM_UP
    assert second.passed and second.steps == 0


def test_the_baseline_learns_to_tell_missions_apart():
    torch.manual_seed(0)
    learner, rooms = FiLMDQN(), PickupRooms([TASKS["object"]])
    pictures = learner.perceive(rooms.draw(np.zeros(1, np.int64), np.random.default_rng(0))[[0] * 8])
    missions, actions = ["pick up the key"] * 4 + ["pick up the box"] * 4, torch.arange(8) % 4
    rewards = torch.tensor([-0.1, 2, -0.1, -0.1, -0.1, -0.1, -0.1, 2])
    for _ in range(150):
        learner.update(Batch(missions, pictures, actions, rewards, torch.zeros(8), pictures))
    assert learner.act(pictures, missions).tolist() == [1] * 4 + [3] * 4


def test_the_experiment_runs_and_resumes(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(stages, "EXPRESSIONS", 2)
    monkeypatch.setattr(stages, "VALIDATION_EPISODES", 2)
    sizes = {
        "updates": 3,
        "mission_steps": 96,
        "trials": 1,
        "baseline_trials": 1,
        "limit": 2,
        "episodes": 1,
    }
    results = NMVNExperiment(tmp_path, **sizes).run()
    assert files.read_json(tmp_path / "results.json", "nmvn results") == results
    assert "| a. green key (held out) | 2 ± 0 | 0/1 |" in (tmp_path / "results.md").read_text("utf-8")
    assert (tmp_path / "curricula.png").read_bytes().startswith(b"\x89PNG")
    assert (tmp_path / "curves.png").read_bytes().startswith(b"\x89PNG")
    for stage in ("pretraining", "missions"):
        assert read_curves(tmp_path / "curves" / stage).keys() == {"train/loss", "validation/success"}
    assert isinstance(teduo_gym.load(tmp_path), NMVNPolicy)

    caplog.set_level("INFO", "teduo_gym")
    caplog.clear()
    again = NMVNExperiment(tmp_path, **{**sizes, "episodes": 2, "baseline_trials": 0}).run()
    redone = [line for line in caplog.messages if line.endswith("running")]
    assert redone == ["composition-2: running", "missions-2: running"]
    assert again["nmvn"] == results["nmvn"]
    with pytest.raises(ConfigError, match="seed: 0 there, 1 now"):
        NMVNExperiment(tmp_path, **sizes, seed=1).run()
    with pytest.raises(ConfigError, match="--trials"):
        NMVNExperiment(tmp_path, trials=0)


def test_the_experiments_options_load_without_torch():
    code = "import sys, teduo_gym.experiments.nmvn; sys.exit(bool({'torch', 'matplotlib'} & {*sys.modules}))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
