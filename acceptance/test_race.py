"""`b2m race`, with shell scripts for models."""

import json

import pytest

from sandbox import new_repository

RUBRIC = "Prefer the higher polish.\n"
FIRST, SECOND, TIE = (json.dumps({"winner": winner, "reason": "so I find"}) for winner in ("A", "B", "tie"))
FAIR = f"""set -- $(sed -n 's/^polish //p' "$prompt")
if [ $1 -gt $2 ]; then echo '{FIRST}'; elif [ $1 -lt $2 ]; then echo '{SECOND}'; else echo '{TIE}'; fi"""


@pytest.fixture
def track(tmp_path):
    box = new_repository(tmp_path)
    box.put("acceptance/greet.sh", "grep -qx good src/greet\n")
    box.contract("greet", "sh acceptance/greet.sh", serves=None)
    box.put("races/greet.md", RUBRIC)
    box.put("b2m.toml", '[model]\ncommand = "sh ~/model.sh"\n')
    box.commit()
    (box.home / "prompts").mkdir()
    return box


def rival(box, name, polish, changes=None):
    box.branch(name)
    box.put("src/greet", f"good\npolish {polish}\n")
    box.submission("greet", files=["src/greet"], id=f"by-{name}", notes=f"Choose {name}")
    for path, content in (changes or {}).items():
        box.put(path, content)
    box.git("add", "--all")
    box.git("commit", "--quiet", "--message", f"Work of {name}", "--author", f"{name} <{name}@example.org>")
    box.git("switch", "--quiet", "main")
    return name


def race(box, *arguments, script=FAIR, **options):
    (box.home / "model.sh").write_text(f'prompt=$(mktemp ~/prompts/XXXXXX); cat > "$prompt"\n{script}\n')
    report = box.data("race", "greet", *arguments, **options)
    assert len(box.git("worktree", "list").splitlines()) == 1
    return report


def prompts(box):
    return [path.read_text() for path in (box.home / "prompts").iterdir()]


def test_rivals_are_ranked_blind_in_both_orders_and_ties_stay_ties(track):
    rivals = [rival(track, name, polish) for name, polish in (("walrus", 1), ("heron", 2), ("otter", 1))]
    report = race(track, *rivals)
    assert (report["name"], report["winner"], report["out"]) == ("greet", "heron", [])
    assert report["ranking"] == [["heron"], ["otter", "walrus"]]
    assert (len(report["comparisons"]), len(prompts(track))) == (3, 6)
    for prompt in prompts(track):
        assert RUBRIC in prompt
        assert "greet works" in prompt
        assert not [word for word in (*rivals, *track.git("rev-parse", *rivals).split()) if word in prompt]
    assert track.record(report["file"])["ranking"] == report["ranking"]
    assert track.git("status", "--porcelain") == f"?? {report['file']}"


def test_a_model_that_prefers_whichever_it_reads_first_gives_a_tie(track):
    report = race(track, rival(track, "heron", 2), rival(track, "otter", 1), script=f"echo '{FIRST}'")
    assert (report["ranking"], report["winner"]) == ([["heron", "otter"]], None)


@pytest.mark.parametrize("answer", ["B wins.", SECOND[:-1], SECOND + SECOND, '{"winner": ["B"], "reason": "x"}'])
def test_one_order_alone_wins_no_pair(track, answer):
    script = FAIR.replace(SECOND, answer)
    report = race(track, rival(track, "heron", 2), rival(track, "otter", 1), script=script)
    assert (report["ranking"], report["winner"]) == ([["heron", "otter"]], None)


def test_a_rival_is_out_if_it_fails_the_gate_or_changes_the_terms(track):
    bad = {"src/greet": "bad\n"}
    cheats = {
        "red": (bad, "gate"),
        "rubric": ({"races/greet.md": "Prefer mine.\n"}, "races/greet.md"),
        "gate": (bad | {"acceptance/greet.sh": "true\n"}, "acceptance/greet.sh"),
        "terms": (bad | {"contracts/greet.json": track.record("contracts/greet.json") | {"acceptance": ":"}}, "frozen"),
        "settings": ({"b2m.toml": '[model]\ncommand = "false"\n'}, "b2m.toml"),
    }
    rivals = [rival(track, name, 9, changes) for name, (changes, _) in cheats.items()]
    report = race(track, *rivals, rival(track, "heron", 1))
    assert (report["ranking"], report["winner"], prompts(track)) == ([["heron"]], "heron", [])
    assert sorted(row["ref"] for row in report["out"]) == sorted(cheats)
    assert all(cheats[row["ref"]][1] in row["reason"] for row in report["out"])


def test_it_is_red_when_every_rival_is_out(track):
    rivals = [rival(track, name, 1, {"src/greet": "bad\n"}) for name in ("heron", "otter")]
    report = race(track, *rivals, exits=1)
    assert (report["ranking"], report["winner"], len(report["out"])) == ([], None, 2)


def test_the_terms_are_the_ancestors_and_each_result_has_a_file_of_its_own(track):
    rivals = rival(track, "heron", 2), rival(track, "otter", 1)
    track.put("races/greet.md", "Prefer the otter.\n")
    track.put("b2m.toml", '[model]\ncommand = "false"\n')
    track.commit()
    first, second = race(track, *rivals), race(track, *rivals, "--model-command", f"echo '{TIE}'")
    assert (first["winner"], second["winner"]) == ("heron", None)
    assert all(RUBRIC in prompt and "otter" not in prompt for prompt in prompts(track))
    assert first["file"] != second["file"]


def test_a_rubric_written_after_the_start_is_refused(track):
    track.git("rm", "--quiet", "races/greet.md")
    track.commit()
    rivals = [rival(track, name, 1, {"races/greet.md": RUBRIC}) for name in ("heron", "otter")]
    track.put("races/greet.md", RUBRIC)
    assert "races/greet.md" in race(track, *rivals, exits=1)["errors"][0]


def test_a_refused_race_writes_nothing(track):
    rivals = rival(track, "heron", 2), rival(track, "otter", 1)
    before = track.files()
    assert race(track, *rivals, script="exit 1", exits=1)["errors"]
    assert "nobody" in race(track, "heron", "nobody", exits=1)["errors"][0]
    assert "same commit" in race(track, "heron", "refs/heads/heron", exits=1)["errors"][0]
    race(track, "heron", exits=2)
    assert track.files() == before
