"""The HTML report: one file, with no script and nothing to fetch."""

import base64
from collections.abc import Sequence
from html import escape

import gymnasium as gym

from teduo_gym.comparison import plots, tables
from teduo_gym.comparison.entries import Entry
from teduo_gym.comparison.settings import Comparison
from teduo_gym.envs.registry import find_spec, make_env
from teduo_gym.evaluation.curve_plots import plot_curves
from teduo_gym.evaluation.replay import MAX_FRAMES, animate

STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2430; background: white;
       max-width: 1240px; margin: 2rem auto; padding: 0 1.2rem; }
h2 { margin-top: 2.2rem; } h3 { margin: 0; } h1, h3, figcaption { overflow-wrap: anywhere; }
p, figcaption, td small { color: #55606e; }
.scroll { overflow-x: auto; }
table { border-collapse: collapse; font-size: 13.5px; font-variant-numeric: tabular-nums; }
th, td { padding: .3rem .55rem; text-align: left; white-space: nowrap; border-bottom: 1px solid #e6e9ed; }
th, td:nth-child(2), td:nth-child(3) { white-space: normal; }
th { border-bottom: 2px solid #1c2430; vertical-align: bottom; } td:first-child { font-weight: 600; }
tbody tr:hover { background: #f3f6fa; }
img { max-width: 100%; } summary { cursor: pointer; margin: .8rem 0; font-weight: 600; }
.cards { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(360px, 100%), 1fr)); gap: 1rem; }
.card { border: 1px solid #e6e9ed; border-radius: 8px; padding: .8rem; }
.card p { margin: .2rem 0 .6rem; font-size: 13.5px; min-height: 3em; }
.pair { display: grid; grid-template-columns: 1fr 1fr; gap: .6rem; }
figure { margin: 0; } figcaption { font-size: 12.5px; }
"""


def page(comparison: Comparison, entries: Sequence[Entry]) -> str:
    title, env = escape(f"Comparison on {comparison.env}"), make_env(find_spec(comparison.env))
    cell = tables.cells_of(entries)[-1]
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>{STYLE}</style>
<h1>{title}</h1>
<p>{escape(tables.legend(comparison, entries))}</p>
{_table(tables.summary(entries))}
<h2>Success</h2>
<p>Blue is this run's own. Amber had what the others lacked: the reward, or the simulator.</p>
{_image(plots.success_bars(entries), "svg+xml", "Success of each policy, with its interval")}
{_effects(entries)}
<h2>Success by kind of goal (%)</h2>
{_image(plots.kinds_grid(entries), "svg+xml", "Success of each policy on each kind of goal")}
{_curves(comparison, entries)}
{_folded("Refusals, return, episode length and invalid actions", tables.details(entries))}
{_folded("The searches on validation episodes", _searches(entries))}
<h2>Replays</h2>
<p>Each policy's first success and first failure on {escape(cell[0])} layouts with {escape(cell[1])} goals,
up to step {MAX_FRAMES}.</p>
<div class="cards">{"".join(_card(env, entry, cell) for entry in entries)}</div>
</html>
"""


def _effects(entries: Sequence[Entry]) -> str:
    rows = tables.effects(entries)
    return f"<h2>Abstraction and wording</h2><p>{escape(tables.EFFECTS)}</p>{_table(rows)}" if rows else ""


def _curves(comparison: Comparison, entries: Sequence[Entry]) -> str:
    root = comparison.run.root
    folders = {
        entry.name: [root / each.training["curves"] for each in entry.outcomes if "curves" in each.training]
        for entry in entries
    }
    if not (picture := plot_curves(folders, "svg")):
        return ""
    about = (
        "By gradient step, with a line for each seed. TensorBoard also has the settings that were not chosen."
    )
    return f"<h2>Curves</h2><p>{about}</p>{_image(picture, 'svg+xml', 'Training and validation curves')}"


def _searches(entries: Sequence[Entry]) -> tables.Table:
    return [
        {
            "policy": entry.name,
            "seed": str(seed),
            "settings": ", ".join(f"{name} {value}" for name, value in look["settings"].items()),
            "trained for": f"{look['seconds']:.0f} s",
            "updates": f"{look['updates']:,}",
            "validation success": f"{look['success']:.0%}",
        }
        for entry in entries
        for seed, outcome in enumerate(entry.outcomes)
        for look in outcome.training.get("looks", ())
    ]


def _card(env: gym.Env, entry: Entry, cell: tables.Cell) -> str:
    records = [
        record for record in entry.outcomes[0].report.records if (record.layouts, record.goals) == cell
    ]
    figures = []
    for word, success in (("success", True), ("failure", False)):
        if record := next((record for record in records if record.success == success), None):
            caption = f"<b>A {word}:</b> {escape(record.goal)}"
            caption += f"<br>It gave up: {escape(record.refusal)}" if record.refusal else ""
            replay = _image(animate(env, [record]), "gif", f"A {word} of {entry.name}")
        else:
            caption, replay = f"No {word} in {len(records)} episodes.", ""
        figures.append(f"<figure>{replay}<figcaption>{caption}</figcaption></figure>")
    heading = f"<h3>{escape(entry.name)}</h3><p>{escape(entry.about)}</p>"
    return f'<div class="card">{heading}<div class="pair">{"".join(figures)}</div></div>\n'


def _folded(title: str, rows: tables.Table) -> str:
    return f"<details><summary>{title}</summary>{_table(rows)}</details>" if rows else ""


def _table(rows: tables.Table) -> str:
    header = "".join(f"<th>{escape(column)}</th>" for column in rows[0])
    body = "\n".join(
        "<tr>" + "".join(f"<td>{escape(text)}</td>" for text in row.values()) + "</tr>" for row in rows
    )
    return f'<div class="scroll"><table><thead><tr>{header}</tr></thead><tbody>\n{body}</tbody></table></div>'


def _image(data: bytes, form: str, description: str) -> str:
    encoded = base64.b64encode(data).decode()
    return f'<img alt="{escape(description)}" src="data:image/{form};base64,{encoded}">'
