"""Reading the map: show, search, graph and law list."""

import json
import re

import pytest


@pytest.fixture
def revised(sketch):
    """`right` has a dead end, and has been replaced by `right-v2` and then by `final`."""
    sketch.put("impl/right/lost/abandoned.json", {"reason": "Recursion overflows the stack"})
    sketch.contract("right-v2")
    sketch.contract("final")
    log = "right superseded-by:right-v2 ambiguous rounding\nright-v2 superseded-by:final renamed\n"
    sketch.put("laws/deprecations.log", log)
    return sketch


def found(box, text):
    hits = box.data("search", text)
    return [hit["name"] for hit in hits["contracts"]], [hit["key"] for hit in hits["submissions"]]


def graph(box, *options):
    return json.loads(box.run("graph", "--format", "json", *options)[0])


# show


def test_show_gives_the_statement_the_attempts_and_the_dependents(sketch):
    sketch.submission("left", id="second", notes="Uses a lookup table")
    shown = sketch.data("show", "left")
    assert (shown["name"], shown["status"], shown["dependents"]) == ("left", "done", ["top"])
    assert shown["contract"].items() >= sketch.record("contracts/left.json").items()
    verdicts = {attempt["key"]: attempt["verdict"] for attempt in shown["attempts"]}
    assert verdicts == {"left/first": "ACCEPTED", "left/second": "DUPLICATE"}
    text = sketch.says("show", "left")
    for part in ("The left", "left works", "sh acceptance/left.sh", "Uses a lookup table", "top"):
        assert part in text


def test_show_says_which_import_a_sketch_waits_for(sketch):
    shown = sketch.data("show", "top")
    assert shown["status"] == "open"
    assert "right" in shown["why"]


def test_show_derives_the_status_from_the_real_gate(sketch):
    sketch.put("src/left", "bad\n")
    shown = sketch.data("show", "left")
    assert (shown["status"], shown["attempts"][0]["verdict"]) == ("open", "GATE_FAILED")


def test_show_lists_earlier_and_later_versions_in_order(revised):
    shown = revised.data("show", "right-v2")
    assert shown["status"] == "deprecated"
    assert re.search('"right".*"right-v2".*"final"', json.dumps(shown["versions"]))


def test_show_tells_why_a_contract_was_replaced_and_what_failed(revised):
    text = revised.says("show", "right")
    assert "ambiguous rounding" in text
    assert "Recursion overflows the stack" in text


# search


@pytest.mark.parametrize("field", ["title", "interface", "nl_description"])
def test_search_covers_what_a_contract_says(sketch, field):
    sketch.amend("contracts/right.json", **{field: "Converts Currencies daily"})
    assert found(sketch, "currencies")[0] == ["right"]


def test_search_covers_notes_dead_ends_and_deprecation_reasons(revised):
    revised.submission("left", notes="Memoised with a dictionary")
    assert found(revised, "memoised")[1] == ["left/first"]
    assert found(revised, "overflows")[1] == ["right/lost"]
    assert "right" in found(revised, "rounding")[0]


def test_search_ranks_the_better_match_first(box):
    box.contract("a", nl_description="Sends mail, and among many other things may attach an invoice to export later")
    box.contract("m", title="Invoice export", interface="Export an invoice as a table")
    box.contract("z", nl_description="Keeps the logs, which staff can export along with an invoice now and then")
    assert found(box, "invoice export")[0][0] == "m"


@pytest.mark.parametrize(
    ("title", "text"),
    [
        ("Разбор календарных дат", "разбор"),
        ("用户登录与权限检查", "登录"),
        ("請求書をダウンロードする", "ダウンロード"),
        ("تصدير الفواتير", "الفواتير"),
        ("हिन्दी में खोज", "हिन्दी"),
        ("Éditer la facture", "éditer"),
    ],
    ids=["Cyrillic", "Chinese", "Japanese", "Arabic", "Devanagari", "accents"],
)
def test_search_works_in_any_script(sketch, title, text):
    sketch.amend("contracts/right.json", title=title)
    assert found(sketch, text)[0] == ["right"]


@pytest.mark.parametrize("text", ["zymurgy", '"zymurgy* (qqq:'])
def test_finding_nothing_is_fine_and_the_text_is_no_query_language(sketch, text):
    assert found(sketch, text) == ([], [])


# graph


def test_the_json_graph_has_nodes_in_name_order_and_edges_to_imports(revised):
    revised.law("small", "true")
    drawn = graph(revised)
    assert [(node["name"], node["status"], node.get("successor")) for node in drawn["nodes"]] == [
        ("final", "open", None),
        ("left", "done", None),
        ("right", "deprecated", "right-v2"),
        ("right-v2", "deprecated", "final"),
        ("top", "open", None),
    ]
    assert [node["name"] for node in drawn["nodes"] if node["attempts"]] == ["left", "right", "top"]
    edges = sorted((edge["from"], edge["to"], edge["verdict"]) for edge in drawn["edges"])
    assert edges == [("top", "left", "SKETCH_ACCEPTED"), ("top", "right", "SKETCH_ACCEPTED")]
    assert "small" in json.dumps(drawn["laws"])


@pytest.mark.parametrize(
    ("options", "opening", "dashed"),
    [([], "graph TD", "-."), (["--format", "dot"], "digraph", "dashed")],
    ids=["mermaid", "dot"],
)
def test_only_sketch_edges_are_dashed(sketch, options, opening, dashed):
    sketch.solved("finished", imports=["left"])
    drawing = sketch.run("graph", *options)[0]
    assert drawing.startswith(opening)
    assert sorted(dashed in line for line in drawing.splitlines() if "->" in line) == [False, True, True]


def test_mermaid_keeps_titles_as_text_and_similar_names_apart(box):
    names = ["a-b", "a.b", "a_b", "end"]
    for name in names:
        box.contract(name, title='x"]\nstray --> line <img src=x>')
    box.solved("top", imports=names)
    drawing = box.run("graph")[0]
    assert "<img" not in drawing
    syntax = re.sub(r'"[^"\n]*"', "", drawing)
    assert "stray" not in syntax
    targets = {line.split()[-1] for line in syntax.splitlines() if "->" in line}
    assert len(targets - {"end"}) == len(names)


def test_dot_keeps_titles_as_text(box):
    box.contract("a.b-c", title='x"]; stray -> line [label="\\')
    syntax = re.sub(r'"(\\.|[^"\\])*"', "", box.run("graph", "--format", "dot")[0])
    assert not re.search(r'stray|"|a\.b', syntax)


def test_graph_can_be_structural_and_keep_under_a_contract(box):
    box.solved("leaf", f"{box.tally('leaf')}; false")
    box.solved("middle", imports=["leaf"])
    box.solved("top", imports=["middle"])
    drawn = graph(box, "--structural", "--under", "middle")
    assert [(node["name"], node["status"]) for node in drawn["nodes"]] == [("leaf", "done"), ("middle", "done")]
    assert [(edge["from"], edge["to"]) for edge in drawn["edges"]] == [("middle", "leaf")]
    assert box.count("leaf") == 0


def test_graph_writes_to_a_file_instead_of_stdout(sketch):
    assert "graph TD" not in sketch.run("graph", "--out", "map.mmd")[0]
    assert sketch.get("map.mmd").startswith("graph TD")


# law list


def test_law_list_gives_every_law(sketch):
    assert sketch.data("law", "list")["laws"] == []
    sketch.law("typed", "true", statement="Types check")
    sketch.law("small", "echo 1", at_most=4321)
    assert sorted(law["id"] for law in sketch.data("law", "list")["laws"]) == ["small", "typed"]
    text = sketch.says("law", "list")
    assert "Types check" in text
    assert "4321" in text
