"""`teduo experiment NAME`: run the experiment's module in its folder, and write its results."""

from importlib import import_module
from pathlib import Path

from teduo_gym.core import files
from teduo_gym.core.errors import ConfigError, check_at_least
from teduo_gym.evaluation.report import markdown
from teduo_gym.experiments.lab import Lab, Tables
from teduo_gym.experiments.options import EXPERIMENTS, ExperimentOptions
from teduo_gym.runs.folder import RunFolder


def conduct(options: ExperimentOptions) -> Path:
    """Return the page of results."""
    check_at_least(options, transitions=1, examples=1, episodes=1, seed=0)
    lab = Lab(options)
    folder, sizes = RunFolder(lab.root), options.identity()
    with folder.claimed():
        has_work = any(path != folder.config for path in lab.root.glob("[!.]*"))
        if has_work and files.read_json(folder.config, "experiment") != sizes:
            raise ConfigError(
                f"{lab.root} holds another experiment. Repeat its options, or give --out a new folder."
            )
        files.write_json(folder.config, "experiment", sizes)
        tables: Tables = import_module(f"teduo_gym.experiments.{options.name.replace('-', '_')}").measure(lab)
        parts = [
            f"# {EXPERIMENTS[options.name]}",
            ", ".join(f"{name}: {value}" for name, value in sizes.items()),
        ]
        for title, rows in tables.items():
            parts += [f"## {title}", markdown(rows)]
        files.write_json(folder.results, "experiment results", {"tables": tables})
        files.write_bytes(folder.table, "\n\n".join(parts).encode() + b"\n")
    return folder.table
