"""Where each setting comes from: a flag, `--config`, the stored run or its default."""

import json
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

from teduo_gym import cli
from teduo_gym.core.errors import ConfigError
from teduo_gym.runs import config
from teduo_gym.runs.config import defaults, flat, resolve
from teduo_gym.runs.folder import RunFolder
from teduo_gym.runs.options import RunOptions

SMALL = ["--env=BabyAI-GoToObj-v0", "--transitions=400", "--workers=1"]


def test_every_setting_has_a_flag_with_help(capsys):
    with pytest.raises(SystemExit):
        cli.main(["run", "--help"])
    shown, source = capsys.readouterr().out, Path(sys.modules[RunOptions.__module__].__file__).read_text()
    for name in flat(defaults()):
        assert f"--{name.replace('_', '-')}" in shown
        assert source.split(f"    {name}: ")[1].splitlines()[1].startswith('    """')


def test_a_flag_counts_even_if_it_equals_its_default(tmp_path):
    out = f"--out={tmp_path}"
    cli.main(["solve", out, *SMALL, "--seed=3", "--solver=tabular"])
    with pytest.raises(SystemExit, match="solver: tabular there, model now"):
        cli.main(["solve", out, "--solver=model"])
    with pytest.raises(SystemExit, match="seed: 3 there, 0 now"):
        cli.main(["collect", out, "--seed=0"])
    cli.main(["solve", out, "--lora-rank=8"])
    cli.main(["solve", out, "--quick"])
    stored = flat(RunFolder(tmp_path).stored_config())
    assert [stored[name] for name in ("seed", "transitions", "lora_rank", "episodes")] == [3, 400, 8, 10]


def test_a_stored_run_keeps_its_older_defaults(monkeypatch):
    options = RunOptions(quick=True, preset="paper", seed=2)
    stored = resolve(options)
    monkeypatch.setattr(config, "DEFAULT_READER", "a/newer-reader")
    monkeypatch.setattr(config, "QUICK", config.QUICK._replace(transitions=1))
    assert resolve(options, stored) == stored != resolve(options)


def test_a_setting_that_made_its_stage_fail_is_not_kept(tmp_path):
    (tmp_path / "empty").mkdir()
    out = f"--out={tmp_path / 'run'}"
    cli.main(["solve", out, *SMALL])
    with pytest.raises(SystemExit, match="Cannot load"):
        cli.main(["finetune", out, f"--model={tmp_path / 'empty'}"])
    assert RunFolder(tmp_path / "run").stored_config()["finetune"] == defaults()["finetune"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"solver": "cql"}, "--solver is 'cql'. Give model or tabular"),
        ({"preset": "gpu"}, "--preset"),
        ({"seed": -1}, "--seed"),
        ({"examples": 1.5}, "whole number"),
        ({"learning_rate": float("nan")}, "--learning-rate"),
        ({"warmup": 0}, "above 0, and at most 1"),
        ({"ask": "no"}, "true or false"),
        ({"env": ()}, "--env needs an id"),
        ({"random": 0.95}, "add up"),
    ],
)
def test_bad_values_are_refused(given, message):
    with pytest.raises(ConfigError, match=message):
        resolve(RunOptions(**given))


def test_values_are_stored_as_json_keeps_them():
    resolved = resolve(RunOptions(env="BabyAI-GoToObj-v0", seed=np.int64(3), layers=0))
    assert json.loads(json.dumps(resolved)) == resolved
    assert (resolved["collect"]["env"], resolved["finetune"]["layers"]) == (["BabyAI-GoToObj-v0"], None)


def test_a_stored_config_makes_the_same_run_with_flags_on_top(tmp_path):
    (tmp_path / "goals.txt").write_text("go to a ball\n")
    first, second = RunFolder(tmp_path / "first"), RunFolder(tmp_path / "second")
    cli.main(["collect", f"--out={first.root}", *SMALL, "--quick", f"--goals={tmp_path / 'goals.txt'}"])
    cli.main(["collect", f"--out={second.root}", f"--config={first.config}", "--batch-size=3", "--workers=1"])
    assert flat(second.stored_config()) == flat(first.stored_config()) | {"batch_size": 3}
    assert first.data.read_bytes() == second.data.read_bytes()
    old = resolve(RunOptions(config=Path(__file__).parent / "stored/v1/config.json"))
    assert (old["collect"]["transitions"], old["evaluate"]["max_steps"]) == (2000, None)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("short.toml", 'goals = "goals.txt"\npreset = "paper"\nseed = 4\n[finetune]\nlearning-rate = 1e-3'),
        ("short.json", '{"goals": ["Go to a ball"], "preset": "paper", "seed": 4, "learning_rate": 1e-3}'),
    ],
)
def test_a_short_config(tmp_path, name, text):
    (tmp_path / name).write_text(text, "utf-8-sig")
    (tmp_path / "goals.txt").write_text("go to a ball")
    settings = flat(resolve(RunOptions(config=tmp_path / name, seed=0)))
    assert list(settings["goals"]) == ["go to a ball"]
    assert [settings[key] for key in ("learning_rate", "lora_rank", "seed")] == [1e-3, 512, 0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            '{"finetune": {"lerning_rate": 1}}',
            "'lerning_rate', which is no setting. Did you mean 'learning_rate'",
        ),
        ('{"ray": "auto"}', "'ray', which is no setting"),
        ('{"seed": "3"}', "bad.json, --seed is '3'"),
        ('{"seed": null}', "seed is null"),
        ("[1]", "no settings"),
        ("seed: 3", "as JSON"),
    ],
)
def test_a_bad_config_is_refused(tmp_path, text, message):
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(ConfigError, match=message):
        resolve(RunOptions(config=tmp_path / "bad.json"))


@pytest.mark.parametrize("command", ["collect", "evaluate", "play", "compare --run=."])
def test_a_device_is_checked_before_any_work(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match="no device called 'tpu'"):
        cli.main([*command.split(), "--device=tpu"])
    assert not list(tmp_path.iterdir())


def test_the_sweep_ends_in_one_table(tmp_path, monkeypatch, capsys):
    sizes = {"transitions": 400, "examples": 8, "rounds": 1, "layers": 1, "episodes": 1, "max_steps": 3}
    (tmp_path / "base.json").write_text(json.dumps({"env": "BabyAI-GoToObj-v0", **sizes}))
    arguments = (
        f"--out {tmp_path} --config {tmp_path / 'base.json'} --setting lora_rank --values 2 4 --seeds 2"
    )
    monkeypatch.setattr(sys, "argv", ["sweep.py", *arguments.split(), "--workers", "1"])
    runpy.run_path(str(Path(__file__).parents[1] / "agents/sweep.py"), run_name="__main__")
    rows = [line.split("|")[1].strip() for line in capsys.readouterr().out.splitlines()]
    assert (rows[0], rows[2:]) == ("lora_rank", ["2", "4"])
    assert len({path.read_bytes() for path in tmp_path.glob("*/agent/student.safetensors")}) == 4
