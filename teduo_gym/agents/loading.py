"""`teduo_gym.load`."""

from importlib import import_module
from pathlib import Path

from teduo_gym.core import files
from teduo_gym.core.errors import ConfigError, StorageError
from teduo_gym.core.policy import Policy, RandomPolicy

SHIPPED = ("teduo", "planner", "nmvn")
CLASSES = {
    "teduo": "teduo_gym.agents.teduo.policy.TeduoPolicy",
    "planner": "teduo_gym.agents.teduo.planner.Planner",
    "nmvn": "teduo_gym.agents.nmvn.policy.NMVNPolicy",
    "neural": "teduo_gym.baselines.neural.NeuralPolicy",
    "gcrl": "teduo_gym.baselines.gcrl.GCRL",
    "prompted": "teduo_gym.baselines.prompted.PromptedPolicy",
}
"""The only classes that a saved agent can name. They are imported on demand, as most need torch."""


def load(source: str | Path = "teduo", *, served_by: str | None = None) -> Policy:
    """A policy, from a built-in name (`teduo`, `planner`, `nmvn`, `random`), a run folder or an agent's folder.

    `served_by` is the URL of a server that holds the agent's exported model, or `vllm:FOLDER`.
    """
    folder = None if source == "random" else find_agent(source)
    stored = files.read_json(folder / "agent.json", "agent") if folder else {}
    name, options = stored.get("policy"), {} if served_by is None else {"served_by": served_by}
    if options and name != "teduo":
        raise ConfigError(f"{source} has no fine-tuned model to serve. Leave served_by out.")
    if not folder:
        return RandomPolicy()
    if name not in CLASSES:
        raise StorageError(f"{folder} holds a {name!r} agent, which this release lacks. Upgrade teduo-gym.")
    module, _, attribute = CLASSES[name].rpartition(".")
    policy: Policy = getattr(import_module(module), attribute).load(folder, **options)
    return policy


def find_agent(source: str | Path) -> Path:
    """The folder that holds `agent.json`."""
    folder = files.PRETRAINED / source if source in SHIPPED else Path(source).expanduser()
    if (folder / "agent" / "agent.json").is_file():
        folder /= "agent"
    if not (folder / "agent.json").is_file():
        if (folder / "config.json").is_file():
            raise StorageError(
                f"The run in {folder} has no agent yet. Finish it: teduo finetune --out {folder}"
            )
        raise StorageError(
            f"There is no agent at {str(source)!r}. Give a run folder, or one of {', '.join(SHIPPED)}, random."
        )
    return folder
