"""`b2m graph --format html`, as far as it can be judged without a browser."""

import json
from base64 import b64encode
from hashlib import sha256
from html.parser import HTMLParser

HOSTILE = "</script><!--<script><img src=x onerror=alert(1)> $scripts \u2028 日本"


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.elements = []
        self.feed(text)
        [data] = (element["text"] for element in self.all("script") if element.get("id") == "atlas")
        self.atlas = json.loads(data)
        self.contracts = {contract["name"]: contract for contract in self.atlas["contracts"]}

    def handle_starttag(self, tag, attrs):
        self.elements.append(dict(attrs, tag=tag, text=""))

    def handle_data(self, data):
        if self.cdata_elem:
            self.elements[-1]["text"] += data

    def all(self, tag):
        return [element for element in self.elements if element["tag"] == tag]

    def states(self):
        return {name: contract["state"] for name, contract in self.contracts.items()}


def draw(box, *flags, exits=0):
    return Page(box.run("graph", "--format", "html", *flags, exits=exits)[0])


def test_the_page_holds_the_states_and_the_frontier(sketch):
    page = draw(sketch)
    assert page.states() == {"left": "done", "right": "frontier", "top": "open"}
    assert [(task["name"], task["closability"]) for task in page.atlas["frontier"]] == [("right", 1)]
    assert page.contracts["left"]["acceptance"] == "sh acceptance/left.sh"


def test_it_is_one_file_that_allows_no_other_host(sketch):
    sketch.run("graph", "--format", "html", "--out", "map.html")
    page = Page(sketch.get("map.html"))
    addresses = [element[key] for element in page.elements for key in ("src", "href", "action") if key in element]
    assert all(address.startswith(("data:", "#")) for address in addresses)
    [policy] = (meta["content"] for meta in page.all("meta") if meta.get("http-equiv") == "Content-Security-Policy")
    assert "default-src 'none'" in policy
    assert "connect-src 'none'" in policy
    for script in page.all("script"):
        assert script.get("id") == "atlas" or b64encode(sha256(script["text"].encode()).digest()).decode() in policy
    assert "Permission is hereby granted" in sketch.get("map.html")


def test_markup_in_a_record_stays_text(sketch):
    tags = [element["tag"] for element in draw(sketch).elements]
    sketch.amend("contracts/right.json", title=HOSTILE, interface=HOSTILE)
    page = draw(sketch)
    assert page.contracts["right"]["title"] == page.contracts["right"]["interface"] == HOSTILE
    assert [element["tag"] for element in page.elements] == tags


def test_it_tells_what_was_tried_and_why_it_failed(sketch):
    sketch.amend("contracts/left.json", acceptance="echo off by one; false", criteria=["Is tidy"])
    sketch.put("impl/left/first/judgements/one.json", {"score": 0.5, "criteria": []})
    sketch.run("abandon", "right", "--reason", "No such API", "--blocked")
    page = draw(sketch)
    left, right = page.contracts["left"], page.contracts["right"]
    assert (left["state"], right["state"]) == ("failed", "blocked")
    assert "off by one" in left["failure"]
    assert (left["criteria"], left["judgement"]["score"]) == (["Is tidy"], 0.5)
    assert right["attempts"][0]["dead_end"]["reason"] == "No such API"


def test_versions_are_linked(sketch):
    sketch.run("revise", "right", "--reason", "Too vague", "--set", "interface=Sharper")
    page = draw(sketch)
    assert page.contracts["right"]["state"] == "deprecated"
    assert page.contracts["right-v2"]["versions"] == ["right", "right-v2"]


def test_laws_come_with_their_levels(sketch):
    sketch.law("size", "echo 7", at_most=9)
    sketch.law("speed", "echo 7", at_least=9)
    size, speed = draw(sketch).atlas["laws"]
    assert (size["value"], size["at_most"], size["ok"], speed["ok"]) == (7, 9, True, False)


def test_structural_runs_nothing_and_says_so(sketch):
    sketch.amend("contracts/left.json", acceptance=sketch.tally("runs"))
    sketch.law("size", sketch.tally("runs"))
    atlas = draw(sketch, "--structural").atlas
    assert (atlas["structural"], atlas["laws"][0]["ok"], sketch.count("runs")) == (True, None, 0)


def test_under_keeps_to_a_subtree(sketch):
    page = draw(sketch, "--under", "left")
    assert (page.states(), page.atlas["frontier"]) == ({"left": "done"}, [])


def test_a_broken_record_is_on_the_page_and_exits_1(sketch):
    sketch.put("contracts/bad.json", "{")
    assert "contracts/bad.json" in draw(sketch, exits=1).atlas["errors"][0]
