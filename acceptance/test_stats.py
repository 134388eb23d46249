"""`b2m stats`: the project's record at a glance."""


def test_it_counts_contracts_attempts_and_criteria(sketch):
    sketch.amend("contracts/left.json", criteria=["Rejects empty input", "The file `left.py` exists"])
    sketch.put("impl/right/try/abandoned.json", {"reason": "Too slow"})
    sketch.contract("old", criteria=["Counts for nothing"])
    sketch.put("laws/deprecations.log", "old not needed\n")
    stats = sketch.data("stats")
    assert stats["status"] == {"done": 1, "open": 2, "deprecated": 1}
    assert (stats["attempts"], stats["dead_ends"], stats["criteria"]) == (3, 1, 2)
    assert (stats["name_only_share"], stats["pass_rate"], stats["failing"]) == (0.5, None, [])
    assert {row["name"]: row["criteria"] for row in stats["contracts"]} == {"left": 2, "right": 0, "top": 0}
    assert "1 dead end" in sketch.says("stats")


def test_structural_runs_nothing(sketch):
    sketch.amend("contracts/left.json", acceptance=f"{sketch.tally('gate')}; false")
    assert (sketch.data("stats", "--structural")["status"]["done"], sketch.count("gate")) == (1, 0)
    assert sketch.data("stats")["status"]["done"] == 0


def test_judgements_give_the_pass_rate_and_what_fails_most(sketch):
    sketch.amend("contracts/left.json", criteria=["Rejects empty input"])
    sketch.amend("contracts/top.json", criteria=["Reads well"])
    sketch.solved("more", files=["src/left"], criteria=["Reads well"])
    for name, verdict in (("left", "true"), ("left", "false"), ("more", "true")):
        model = f"""cat > /dev/null; echo '{{"pass": {verdict}, "reason": "Because"}}'"""
        sketch.run("judge", name, "--again", "--model-command", model)
    sketch.put("impl/left/first/judgements/empty.json", "")
    stats = sketch.data("stats")
    assert (stats["judged"], stats["pass_rate"]) == (2, 0.5)
    assert [(row["text"], row["failed"], row["judged"]) for row in stats["failing"]] == [("Rejects empty input", 1, 1)]
    assert {row["name"]: row["score"] for row in stats["contracts"] if row["criteria"]} == {
        "left": 0,
        "more": 1,
        "top": None,
    }
    assert "empty.json" in stats["warnings"][0]
    assert "Rejects empty input" in sketch.says("stats")


def test_a_faulty_record_is_reported_and_the_rest_is_counted(sketch):
    sketch.put("contracts/broken.json", "{")
    stats = sketch.data("stats", "--structural", exits=1)
    assert "contracts/broken.json" in stats["errors"][0]
    assert stats["status"]["done"] == 1
