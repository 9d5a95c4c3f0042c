"""Both shipped agents on MiniGrid's and BabyAI's levels, at each level's own step limit, as a Markdown table."""

import re
import sys

import gymnasium as gym
import tyro

import teduo_gym
from teduo_gym.evaluation.report import markdown

LEFT_OUT = (
    "Memory|WFC|Playground"  # their missions do not say what to do, or their files are not in the wheel
)


def current_levels(pattern: str) -> list[str]:
    specs = [spec for spec in gym.registry.values() if re.match("MiniGrid-|BabyAI-", spec.id)]
    latest = {spec.name: spec.id for spec in sorted(specs, key=lambda spec: spec.version)}
    return sorted(id_ for id_ in latest.values() if re.search(pattern, id_) and not re.search(LEFT_OUT, id_))


def main(episodes: int = 20, pattern: str = "", everything: bool = False) -> None:
    """`pattern` picks levels. Those where every episode succeeds are listed only with `everything`."""
    policies = {name: teduo_gym.load(name) for name in ("teduo", "planner")}
    columns = [(name, view) for view in ("full", "partial") for name in policies]
    levels, rows, passed = current_levels(pattern), [], dict.fromkeys(columns, 0)
    for level in levels:
        row = {"level": level}
        for name, view in columns:
            records = teduo_gym.evaluate(policies[name], level, view=view, episodes=episodes).records
            success = sum(record.success for record in records) / episodes
            lost = sum(len(record.actions) < record.length for record in records)  # as in lava
            passed[name, view] += success >= 0.9
            row[f"{name}, {view}"] = f"{success:.0%}" + f" ({lost} lost)" * bool(lost)
        print(*row.values(), file=sys.stderr)
        rows += [row] * (everything or set(row.values()) != {level, "100%"})
    total = {f"{name}, {view}": str(count) for (name, view), count in passed.items()}
    print(markdown([{"level": f"At 90% or more, of {len(levels)}", **total}, *rows]))


if __name__ == "__main__":
    tyro.cli(main)
