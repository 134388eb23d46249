"""`b2m misalign`: files that change together although the map keeps them apart."""

from itertools import count

from sandbox import new_repository

_VERSIONS = count()


def change(box, *paths, times=1):
    for _ in range(times):
        for path in paths:
            box.put(path, f"{path!a}\n" * 20 + f"{next(_VERSIONS)}\n")
        box.commit()


def apart(box, **files):
    for name, path in files.items():
        box.solved(name, files=[path])
    return box


def pairs(report):
    return {tuple(file["path"] for file in found["files"]): found["cochanges"] for found in report["findings"]}


def test_only_repeated_changes_that_no_import_explains_are_found(tmp_path):
    box = apart(new_repository(tmp_path), a="./src/a/", b="b", once="once")
    box.solved("middle", imports=["a", "b"])
    box.solved("top", imports=["middle"], files=["top"])
    change(box, "src/a/one", "b", "top", "once", "README")
    first = box.git("rev-parse", "HEAD")
    change(box, "src/a/one", "b", "top", "README")
    second = box.git("rev-parse", "HEAD")
    change(box, "src/a/one", "src/a/two", times=2)
    report = box.data("misalign")
    [finding] = report["findings"]
    assert finding["files"] == [{"path": "b", "contracts": ["b"]}, {"path": "src/a/one", "contracts": ["a"]}]
    assert (finding["cochanges"], finding["commits"]) == (2, [second, first])
    assert (report["commits"], report["unmapped"]) == (4, [{"path": "README", "changes": 2}])
    said = box.says("misalign")
    assert all(part in said for part in ("src/a/one", first[:7], "README", finding["suggestion"]))
    since = box.data("misalign", "--since", first)
    assert (since["commits"], since["findings"]) == (3, [])


def test_history_and_contracts_follow_a_rename(tmp_path):
    box = apart(new_repository(tmp_path), a="old", b="b")
    change(box, "old", "b", times=2)
    box.git("mv", "old", "new")
    box.commit()
    change(box, "new", "b", times=2)
    assert pairs(box.data("misalign")) == {("b", "new"): 4}
    assert pairs(box.data("misalign", "--since", "HEAD~2")) == {("b", "new"): 2}


def test_a_project_in_a_subfolder_with_odd_file_names(tmp_path):
    names = ("\n é\t*", "f" * 40)
    outer = new_repository(tmp_path)
    box = apart(outer.elsewhere(outer.root / "sub [1]"), a=names[0], b=names[1])
    change(box, *names, "../outside", times=2)
    change(box, "../outside")
    report = box.data("misalign")
    assert (report["commits"], pairs(report), report["unmapped"]) == (2, {names: 2}, [])


def test_a_sweeping_commit_pairs_nothing(tmp_path):
    box = apart(new_repository(tmp_path), a="a", b="b")
    change(box, *(f"{folder}/{number}" for folder in "ab" for number in range(26)), times=2)
    report = box.data("misalign")
    assert (report["findings"], len(report["sweeping"])) == ([], 2)


def test_no_commits_a_bad_revision_and_no_repository(tmp_path):
    box = apart(new_repository(tmp_path), a="a")
    assert box.data("misalign")["commits"] == 0
    box.commit()
    for revision in ("nowhere", "--all"):
        assert revision in box.says("misalign", f"--since={revision}", exits=1)
    assert "git init" in apart(box.elsewhere(tmp_path / "bare"), a="a").says("misalign", exits=1)
