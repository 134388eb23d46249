"""Users' text stays text in every format."""

from xml.etree import ElementTree

import pytest

import b2m
from b2m.cli.ci import junit_xml
from b2m.core.results import Edge, Graph, Node
from b2m.system.blocks import ASSUMED
from b2m.verbs.diagrams import dot, mermaid

TITLE = 'a"]\n<b>\\\x07'


def graph(*verdicts):
    nodes = [Node("end", TITLE, "open", None, []), Node("old", "", "deprecated", "end", [], successor="elsewhere")]
    return Graph(".", nodes, [Edge("end", "old", verdict, "end/a") for verdict in verdicts], [], [], False)


def test_labels_are_escaped():
    assert '  n0["end (open)<br>a#34;] #60;b#62;#92;#92;x07"]:::open' in mermaid(graph()).splitlines()
    assert r'"end" [label="end (open)\na\"] <b>\\\\x07",' in dot(graph())


@pytest.mark.parametrize(("verdicts", "solid"), [(["SKETCH_ACCEPTED"], False), (["ACCEPTED", "ABANDONED"], True)])
def test_rivals_draw_one_edge_with_the_best_verdict(verdicts, solid):
    edges = [line for render in (mermaid, dot) for line in render(graph(*verdicts)).splitlines() if "->" in line]
    assert edges == (
        ["  n0 --> n1", '  "end" -> "old";'] if solid else ["  n0 -.-> n1", '  "end" -> "old" [style=dashed];']
    )


def test_junit_counts_each_kind_of_outcome(sketch):
    sketch.solved("noisy", r"printf ']]><a>\000\033[2J'; false")
    sketch.law("small", "false")
    sketch.put("contracts/broken.json", "{")
    [suite] = ElementTree.fromstring(junit_xml(b2m.verify(sketch.root)))
    assert [suite.get(count) for count in ("tests", "failures", "errors", "skipped")] == ["6", "2", "1", "2"]
    assert suite.find("testcase[@name='noisy']/failure").text == r"]]><a>\x00\x1b[2J"


@pytest.mark.parametrize("structural", [True, False])
def test_reports_for_ci_tell_an_assumed_done_from_a_proved_one(sketch, structural):
    report, summary = sketch.home / "report.xml", sketch.home / "summary.md"
    env = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(summary)}
    sketch.run("verify", "--junit", report, *(["--structural"] if structural else []), env=env)
    left = ElementTree.parse(report).find(".//testcase[@name='left']")
    assert [(each.tag, each.get("message")) for each in left] == ([("skipped", ASSUMED)] if structural else [])
    assert (ASSUMED in summary.read_text()) is structural
