"""Resuming: nothing is reused that has changed or is damaged, and every remedy works."""

import json
import shutil
import sys

import gymnasium as gym
import minari
import pytest
from minigrid.envs import EmptyEnv
from minigrid.wrappers import FullyObsWrapper, ImgObsWrapper

import teduo_gym
from teduo_gym import cli
from teduo_gym.core import files, parallel
from teduo_gym.core.errors import ConfigError, StorageError
from teduo_gym.datasets import collect
from teduo_gym.runs import sources
from teduo_gym.runs.config import resolve
from teduo_gym.runs.folder import RunFolder
from teduo_gym.runs.options import RunOptions
from teduo_gym.runs.pipeline import run
from teduo_gym.runs.scoring import scored
from teduo_gym.runs.store import Step, Store

SMALL = {"env": ("BabyAI-GoToObj-v0",), "transitions": 600, "workers": 1}
GOALS = ("go to the tile (3,3)", "go to the tile (2,3)")


def contents(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    options = RunOptions(
        tmp_path_factory.mktemp("store"), examples=24, rounds=1, layers=1, episodes=2, **SMALL
    )
    return run(options, progress=False).root


@pytest.fixture
def folder(finished, tmp_path):
    return RunFolder(shutil.copytree(finished, tmp_path / "run"))


def test_a_step_is_done_once_and_again_only_if_what_it_needs_has_changed(tmp_path):
    store, source, made, calls = Store(tmp_path), tmp_path / "source", tmp_path / "made", []
    step = Step("copy", [made], {"size": 1}, needs=[source])
    for text in ("a", "a", "b"):
        source.write_text(text)
        store.make(step, lambda: calls.append(shutil.copy(source, made)))
    assert (len(calls), made.read_text()) == (2, "b")
    with pytest.raises(ConfigError, match="size: 1 there, 2 now"):
        store.check({"size": 2})
    made.unlink()
    store.check({"size": 2})


def test_episodes_end_at_the_envs_own_limit(folder):
    failures = [
        r for r in json.loads((folder.episodes / "random.json").read_text())["records"] if not r["success"]
    ]
    assert {record["length"] for record in failures} == {64}
    shutil.rmtree(folder.episodes)
    for path in (folder.table, folder.results, folder.gif):
        path.unlink()
    cli.main(["evaluate", f"--out={folder.root}", "--max-steps=2", "--workers=1"])
    assert {r["length"] for r in json.loads((folder.episodes / "random.json").read_text())["records"]} == {2}


@pytest.mark.parametrize(
    "name",
    [
        "data.safetensors",
        "labels.safetensors",
        "planner/agent.json",
        "agent/student.safetensors",
        "agent/reader.json",
        "episodes/random.json",
        "results.md",
        "steps/finetune.json",
    ],
)
def test_a_damaged_file_is_named_and_made_again_once_deleted(folder, name):
    path, options = folder.root / name, RunOptions(folder.root, workers=1)
    whole, trained = path.read_bytes(), folder.training.read_bytes()
    path.write_bytes(whole[:-20])
    before = contents(folder.root)
    with pytest.raises(StorageError, match=f"{name}.*delete it"):
        run(options, progress=False)
    assert contents(folder.root) == before
    path.unlink()
    run(options, progress=False)
    assert path.read_bytes() == whole
    assert (folder.training.read_bytes() == trained) == (path != folder.student)


def test_a_lost_file_or_config_does_not_let_other_settings_in(folder):
    folder.data.unlink()
    with pytest.raises(ConfigError, match="seed: 0 there, 1 now"):
        run(RunOptions(folder.root, seed=1), until="collect")
    folder.config.unlink()
    with pytest.raises(ConfigError, match="env: BabyAI-GoToObj-v0 there"):
        run(RunOptions(folder.root))


def test_a_comparison_needs_a_whole_run(folder):
    folder.student.unlink()
    with pytest.raises(SystemExit, match="teduo finetune --out"):
        cli.main(["compare", f"--run={folder.root}", "--policies=random"])


def register(size=6, goals=GOALS, slack=0):
    def success(level, goal):
        return abs(level.agent_pos[0] - int(goal[-4])) + abs(level.agent_pos[1] - int(goal[-2])) <= slack

    gym.registry.pop("Changing-v0", None)
    teduo_gym.register_env("Changing-v0", lambda **_: EmptyEnv(size), train_goals=goals, success=success)


@pytest.mark.parametrize(("change", "part"), [({"size": 7}, "layouts"), ({"goals": GOALS[:1]}, "goals")])
def test_an_env_that_has_changed_is_refused(tmp_path, change, part):
    options = RunOptions(tmp_path, env=("Changing-v0",), transitions=100, workers=1)
    for _ in range(2):
        register()
        run(options, until="collect", progress=False)
    register(**change)
    with pytest.raises(ConfigError, match=f"the {part} of Changing-v0"):
        run(options, until="collect")


def test_scores_are_taken_again_only_if_the_success_check_has_changed(tmp_path):
    step, plays = Step("score", [tmp_path / "episodes.json"]), []

    def score(**change):
        register(**change)
        return scored(Store(tmp_path), step, lambda: plays.append(1) or "random", "Changing-v0", episodes=5)

    strict = score()
    assert (score(), len(plays)) == (strict, 1)
    assert score(slack=1) == teduo_gym.evaluate("random", "Changing-v0", episodes=5) != strict


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_minari_id_that_was_recorded_again_is_refused(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))

    def record(seed):
        shutil.rmtree(tmp_path / "minari", ignore_errors=True)
        env = minari.DataCollector(ImgObsWrapper(FullyObsWrapper(gym.make("BabyAI-GoToObj-v0"))))
        env.reset(seed=seed)
        for action in (0, 2, 1, 2):
            env.step(action)
        env.create_dataset("mine-v0", eval_env="BabyAI-GoToObj-v0")

    options = RunOptions(tmp_path / "run", dataset="mine-v0")
    record(0)
    run(options, until="collect")
    record(1)
    with pytest.raises(ConfigError, match="dataset: 4 transitions"):
        run(options, until="collect")
    shutil.rmtree(tmp_path / "minari")
    assert run(options, until="collect").data.exists()


def test_a_dataset_may_move_but_not_be_mistyped(tmp_path):
    collect("BabyAI-GoToObj-v0", 50).save(tmp_path / "a")
    folder = run(RunOptions(tmp_path / "run", dataset=str(tmp_path / "a")), until="collect")
    run(RunOptions(folder.root, dataset=str((tmp_path / "a").rename(tmp_path / "b"))), until="collect")
    with pytest.raises(StorageError, match="no dataset"):
        run(RunOptions(folder.root, dataset=str(tmp_path / "c")), until="collect")
    assert folder.stored_config()["collect"]["dataset"] == str(tmp_path / "b")


def test_a_model_is_known_by_its_files(tmp_path):
    seen = []
    for weights in ("old", "old", "new"):
        (tmp_path / "model.safetensors").write_text(weights)
        seen.append(sources.described(resolve(RunOptions(model=str(tmp_path))), None))
    assert seen[0] == seen[1] != seen[2]


def test_a_module_that_only_a_file_names_is_not_imported(tmp_path, monkeypatch):
    (tmp_path / "theirs.py").write_text("import minigrid")
    monkeypatch.syspath_prepend(tmp_path)
    env, out = "theirs:BabyAI-GoToObj-v0", tmp_path / "run"
    cli.main(["collect", f"--out={out}", f"--env={env}", "--transitions=300", "--workers=1"])
    del sys.modules["theirs"]
    for command in (
        ["label", f"--out={out}"],
        ["evaluate", f"--out={out}"],
        ["compare", f"--run={out}"],
        ["collect", f"--out={tmp_path / 'other'}", f"--config={out / 'config.json'}"],
    ):
        with pytest.raises(SystemExit, match=f"add: --env {env}"):
            cli.main(command)
    assert "theirs" not in sys.modules
    cli.main(["label", f"--out={out}", f"--env={env}"])
    assert RunFolder(out).labels.exists()


@pytest.mark.parametrize(("address", "variable"), [("local", ""), ("auto", "local")])
def test_no_ray_cluster_is_started(address, variable, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ray", None)
    monkeypatch.setenv("RAY_ADDRESS", variable)
    with pytest.raises(ConfigError, match="teduo starts none"):
        run(RunOptions(tmp_path / "run", ray=address))
    with pytest.raises(ConfigError, match="teduo starts none"), parallel.pool(address):
        pass
    assert not list(tmp_path.iterdir())


def test_an_empty_folder_is_filled_without_being_replaced(tmp_path, monkeypatch):
    def replace_as_windows_does(draft, path):
        assert not path.exists()
        draft.rename(path)

    monkeypatch.setattr(type(tmp_path), "replace", replace_as_windows_does)
    with files.new_folder(tmp_path) as draft:
        (draft / "file").touch()
    assert (tmp_path / "file").exists()
