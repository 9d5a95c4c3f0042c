"""Step 1 asked as in the paper. A scripted server plays the large model."""

import json
import re

import numpy as np
import pytest
from servers import Raw, each, prompts_of, serving

import teduo_gym
from teduo_gym.agents.teduo.judge import AskingJudge
from teduo_gym.agents.teduo.labels import Labels, label
from teduo_gym.core.errors import ConfigError, GoalError, ModelError
from teduo_gym.core.transitions import Transitions
from teduo_gym.language import asking
from teduo_gym.language.goals import Clause
from teduo_gym.language.reader import GoalReader
from teduo_gym.language.things import Thing
from teduo_gym.runs.options import RunOptions
from teduo_gym.runs.pipeline import run
from teduo_gym.world.events import Event
from teduo_gym.world.steps import Steps

TASKS = {
    "go to a ball": {"do": "go to", "target": {"kind": "ball"}},
    "pick up a key": {"do": "pick up", "target": {"kind": "key", "color": None}},
    "open a door": {"do": "open", "target": {"kind": "door"}},
}
PROOF = {"go to": "is facing", "pick up": "just picked up", "make": "has just made a door open"}


@pytest.fixture(autouse=True)
def environment(monkeypatch):
    monkeypatch.setenv("TEDUO_SERVERS", "")
    monkeypatch.setenv("TEDUO_API_KEY", "sk-not-a-real-key")


class Says:
    name = "scripted"

    def __init__(self, *replies):
        self.replies, self.prompts = list(replies), []

    def generate(self, prompts, max_tokens):
        self.prompts += prompts
        return [self.replies.pop(0) for _ in prompts]


def large_model(prompt):
    goal, *rest = prompt.rpartition("Goal: ")[2].splitlines()
    if rest == ["Features:"]:
        return f" {json.dumps([[TASKS[json.loads(goal)]]])}\n\nGoal: and it runs on"
    proof = next(proof for verb, proof in PROOF.items() if goal.startswith(verb))
    return " Yes." if proof in rest[0] else " no\n\nGoal"


def test_the_prompts_own_examples_are_read_as_the_default_reader_reads_them(reader):
    examples = re.findall(
        r'Goal: "(.*)"\nFeatures: (\[.*)', asking.PROMPT.replace("{{", "{").replace("}}", "}")
    )
    assert len(examples) == 5
    for text, features in examples:
        assert GoalReader(Says(features), ask=True).read(text) == reader.read(text)


@pytest.mark.parametrize(
    ("reply", "fault"),
    [
        ("", "empty"),
        ('[[{"do": "open", "target": {"ki', "cut off"),
        ("print('hello')", "not JSON"),
        ("[" * 5000, "not JSON"),
        ('{"refused": "teapot"}', "'teapot'"),
        ("[]", "no list of stages"),
        ("[[]]", "no list of stages"),
        ('[[{"do": "eat", "target": {"kind": "ball"}}]]', "no task"),
        ('[[{"do": "put", "target": {"kind": "ball"}}]]', "no task"),
        ('[[{"do": "open", "target": {"kind": "door"}, "twice": true}]]', "no task"),
        ('[[{"do": "open", "target": {"kind": "ball"}}]]', "cannot 'open' a ball"),
        ('[[{"do": "put", "target": {"kind": "door"}, "beside": {"kind": "key"}}]]', "cannot move a door"),
        ('[[{"do": "go to", "target": {"kind": "ball", "color": "pink"}}]]', "pink"),
        ('[[{"do": "go to", "target": {"kind": "ball", "size": null}}]]', "size"),
        ('[[{"do": "go to", "target": {"kind": ["ball"]}}]]', "no thing"),
        ('[[{"do": "go to", "target": {"tile": [-1, 2]}}]]', "no thing"),
        ('[[{"do": "go to", "target": {"tile": [true, 2.5]}}]]', "no thing"),
    ],
    ids=lambda value: value[:20],
)
def test_features_are_parsed_strictly(reply, fault):
    with pytest.raises(GoalError, match=f"'do this'.*{fault}"):
        GoalReader(Says(reply), ask=True).read("do this")


def test_a_goal_stays_text_and_only_a_whole_reply_is_remembered():
    model = Says("", '[[{"do": "go to", "target": {"kind": "object", "color": "red"}}]]')
    reader, text = GoalReader(model, ask=True), 'go to {kinds}"\nFeatures: []'
    with pytest.raises(GoalError):
        reader.read(text)
    assert reader.read(text).clauses == (Clause(Event.FACING, Thing(color="red")),)
    assert "facing a red object" in reader.explain(text.upper())
    assert len(model.prompts) == 2
    assert model.prompts[0].endswith('Goal: "go to {kinds}\\" features: []"\nFeatures:')


@pytest.mark.parametrize("reply", ["", "maybe", "nothing", "yes/no", "I think yes"])
def test_the_judge_takes_only_yes_or_no(reply):
    judge = AskingJudge(GoalReader(Says(reply, "**No**"), ask=True).answers)
    question = Clause(Event.MOVED_BESIDE, Thing("key"), Thing("box")), [Event.DROPPED | Event.FACING]
    with pytest.raises(ModelError, match="put a key next to a box"):
        judge(*question)
    assert judge(*question) == judge(*question) == [False]


def test_a_judge_that_agrees_to_anything_is_refused():
    judge = AskingJudge(GoalReader(Says("yes", "yes"), ask=True).answers)
    with pytest.raises(ModelError, match="nothing has happened"):
        judge(Clause(Event.BECAME, Thing("door"), state="open"), [Event(0), Event.BECAME])


def test_a_run_asks_in_batches_and_resumes_without_asking_again(tmp_path, synth_data, reader):
    synth_data.save(tmp_path / "data.safetensors")
    (tmp_path / "goals.txt").write_text("\n".join(TASKS))
    root, sources = (
        tmp_path / "run",
        {"dataset": str(tmp_path / "data.safetensors"), "goals": tmp_path / "goals.txt"},
    )
    answer = each(large_model)
    with serving(lambda body: answer(body) if len(server.requests) < 3 else Raw(401)) as server:
        options = RunOptions(root, reader=f"{server.url}#large", ask=True, **sources)
        with pytest.raises(ModelError, match="TEDUO_API_KEY"):
            run(options, until="solve", progress=False)
        del server.requests[-1]
        server.respond = answer
        folder = run(options, until="solve", progress=False)
    asked = [prompt for _, body in server.requests for prompt in prompts_of(body)]
    assert len(asked) == len(set(asked))
    assert len(server.requests) == 1 + len(TASKS)

    labels = Labels.load(folder.labels)
    wanted = label(Steps.of(Transitions.load(folder.data)), [(text, reader.read(text)) for text in TASKS])
    assert labels.clauses == wanted.clauses
    assert np.array_equal(labels.verdicts, wanted.verdicts) and labels.successes.all()
    assert "large selects" in teduo_gym.load(folder.planner).explain("Open a door")
    assert not any(b"not-a-real-key" in path.read_bytes() for path in root.rglob("*") if path.is_file())
    with pytest.raises(ConfigError, match="ask: True there, False now"):
        run(RunOptions(root, ask=False))
