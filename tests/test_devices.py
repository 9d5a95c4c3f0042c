"""Choosing a device, with the accelerators mocked, and what a model's folder may not make us do."""

import json
import os

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, LlamaConfig

from teduo_gym.core import parallel
from teduo_gym.core.errors import ConfigError, ModelError
from teduo_gym.models import devices
from teduo_gym.models.loading import load_causal
from teduo_gym.models.model import saved_model


@pytest.fixture
def machine(monkeypatch):
    """Call it with the accelerators that PyTorch reports, and whether each can compute."""
    ones = torch.ones

    def having(**works):
        def made(*shape, device):
            if not {"cpu": True, **works}.get(device):
                raise RuntimeError("CUDA error: no kernel image is available for execution on the device")
            return ones(*shape)

        monkeypatch.setattr(torch, "ones", made)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: "cuda" in works)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: "mps" in works)

    monkeypatch.setenv(devices.DEVICE, "")
    devices._fault.cache_clear()
    yield having
    devices._fault.cache_clear()


@pytest.mark.parametrize("name", ["cpu", "cuda", "mps"])
def test_an_accelerator_that_works_is_the_default(machine, name):
    machine(**{name: True})
    assert devices.best_device().type == name
    devices.use_device("cpu")
    devices.use_device(None)
    assert devices.best_device().type == "cpu"


def test_a_card_without_kernels_is_passed_over_unless_it_is_asked_for(machine):
    machine(cuda=False)
    with pytest.warns(UserWarning, match="no kernel image"):
        assert devices.best_device().type == "cpu"
    for name, cause in (("cuda", "no kernel image"), ("gpu", "Give cpu, cuda")):
        with pytest.raises(ConfigError, match=cause):
            devices.use_device(name)


def test_workers_inherit_the_choice(machine):
    machine(mps=True)
    devices.use_device("mps")
    assert devices.best_dtype(devices.best_device()) == torch.float32
    with parallel.pool(2) as run:
        assert list(run(os.getenv, [devices.DEVICE])) == ["mps"]


@pytest.fixture
def folder(tmp_path):
    sizes = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
    model = AutoModelForCausalLM.from_config(LlamaConfig(vocab_size=8, **sizes))
    model.save_pretrained(tmp_path)
    AutoTokenizer.from_pretrained("sentence-transformers/all-MiniLM-L6-v2").save_pretrained(tmp_path)
    for name in ("pytorch_model.bin", "adapter_model.bin"):
        torch.save(model.state_dict(), tmp_path / name)
    return tmp_path


def amend(path, **fields):
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | fields))


@pytest.mark.parametrize(
    ("file", "fields"),
    [
        ("config.json", {}),
        ("config.json", {"transformers_weights": "adapter_model.bin"}),
        ("model.safetensors.index.json", {"metadata": {}, "weight_map": {"a": "pytorch_model.bin"}}),
        ("adapter_config.json", {"base_model_name_or_path": "."}),
    ],
)
def test_pickled_weights_are_never_opened(folder, file, fields):
    (folder / "model.safetensors").rename(folder / ("other.safetensors" if fields else "gone"))
    amend(folder / file, **fields)
    with pytest.raises(ModelError, match="save_pretrained"):
        load_causal(str(folder))


def test_code_that_a_model_names_is_never_run(folder):
    (folder / "own.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
    own = {"AutoConfig": "own.Config", "AutoModelForCausalLM": "own.Model"}
    amend(folder / "config.json", auto_map=own, attn_implementation="some/kernel")
    assert load_causal(str(folder))[1].config._attn_implementation == "sdpa"
    amend(folder / "config.json", model_type="own")
    with pytest.raises(ModelError, match="no code of its own"):
        load_causal(str(folder))
    assert not (folder / "ran").exists()


def test_trust_in_one_vllm_model_does_not_pass_to_one_that_a_file_names(monkeypatch):
    monkeypatch.setenv("TEDUO_VLLM", '{"trust_remote_code": true, "model": "mine"}')
    with pytest.raises(ModelError, match='add "model": "theirs"'):
        saved_model("vllm:theirs").generate(["a"], 1)
