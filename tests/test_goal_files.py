import pytest

from teduo_gym.core.errors import ConfigError
from teduo_gym.runs.goal_files import read_goal_file

A, B = "go to a ball", "open a door, then go to the tile (1,2)"


def read(tmp_path, name, content):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_goal_file(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("g.txt", f"\ufeffGo to a\u00a0 Ball \r\n\r\n{B}\r{A}"),
        ("g.txt", f"# pick up the purple box\n{A}  # easy\n  #a note\n{B}"),
        ("g.txt", f"1. {A}\n2) {B}"),
        ("g.md", f"# Mine\n\n- {A}\n---\n* [ ] {B}"),
        ("g.txt", f'"{A}",\n"{B}"'),
        ("g.txt", f"Goals for the red ball\n{A}\n{B}"),
        ("g.txt", f"Pick up:\n{A}\nDoors:\n{B}"),
        ("g.txt", f"Red ball\n========\n{A}\n{B}"),
        ("g.txt", f"Go to the ball\n• {A}\n• {B}"),
        ("g.txt", f"goal\n{A}\n{B}"),
        ("g.json", f'["{A}", "{B}"]'),
        ("g.JSON", f'{{"goals": [{{"id": 1, "mission": "{A}"}}, "{B}"]}}'),
        ("g.jsonl", f'"{A}"\n\n{{"task": 3, "goal": "{B}"}}\n'),
        ("g.csv", f'id,Goal,kind\n1,{A},go\n,,\n2,"{B}",open\n'),
        ("g.csv", f"Red ball;\n\n#;mission\n1;{A}\n2;{B}\n"),
        ("g.csv", f'instruction\n{A}\n"{B}"\n'),
        ("g.csv", f'{A}\n"{B}"\n'),
        ("g.tsv", f"id\tgoal\n1\t{A}\n2\t{B}\n"),
    ],
)
def test_a_goal_file_reads_the_same_however_it_was_saved(tmp_path, name, content):
    assert list(read(tmp_path, name, content)) == [A, B]


def test_goals_keep_their_lines(tmp_path):
    assert read(tmp_path, "g.txt", f"# mine\n{A}\n\n{B}\n{A}") == {A: 2, B: 4}
    assert read(tmp_path, "g.csv", f'goal\n{A}\n\n"{B}"') == {A: 2, B: 4}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("g.txt", A.encode("utf-16"), "UTF-8"),
        ("g.txt", "\n# nothing\n", "0 goals"),
        ("g.txt", f'["{A}", "{B}"]', "Name it .json"),
        ("g.txt", f"Red ball study\n{A}\n{B}", "like a title"),
        ("g.json", f'"{A}"\n"{B}"', "not JSON"),
        ("g.json", f'{{"train": ["{A}"]}}', "no list of goals"),
        ("g.json", f'["{A}", 3]', "holds 3 in place of a goal"),
        ("g.jsonl", f'"{A}"\n{B}', "Line 2"),
        ("g.csv", f"1,{A}\n2,{A}", "no header"),
        ("g.csv", f"id,goal\n1,{B}", "Line 2 .* more cells"),
    ],
)
def test_an_unclear_file_is_refused_with_the_cause(tmp_path, name, content, cause):
    with pytest.raises(ConfigError, match=cause):
        read(tmp_path, name, content)


def test_either_remedy_for_a_doubtful_title_works(tmp_path):
    assert list(read(tmp_path, "g.txt", f"# Red ball study\n{A}")) == [A]
    assert list(read(tmp_path, "g.txt", f"- Fetch a key\n{A}")) == ["fetch a key", A]


def test_too_many_goals_are_refused(tmp_path):
    with pytest.raises(ConfigError, match="100,000"):
        read(tmp_path, "g.txt", "".join(f"go to the tile ({n},1)\n" for n in range(100_001)))
