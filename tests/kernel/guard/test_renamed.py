"""Telling a rename from an edit of the tests."""

import pytest

from b2m.kernel.guard.inline_tests import with_old_tests
from b2m.kernel.guard.renamed import following, renamed_tests

PYTHON = "def test_{}():\n    assert double(2) == {}\n\ndef test_other():\n    pass\n"
SCRIPT = 'test("test_{}", () => {{\n  equal(double(2), {});\n}});\n'
RUST = "#[test]\nfn test_{}() {{\n    assert_eq!(double(2), {});\n}}\n"


@pytest.mark.parametrize("source", [PYTHON, SCRIPT, RUST])
@pytest.mark.parametrize(("answer", "found"), [(4, {"a::test_old": "a::test_new"}), (2, {})])
def test_a_test_with_a_new_title_is_known_by_its_body(source, answer, found):
    before, after = {"a": source.format("old", 4)}, {"a": source.format("new", answer)}
    assert renamed_tests(["a::test_old"], ["a::test_new"], before, after) == found


def test_a_moved_test_is_known_by_its_title_and_stands_for_only_one():
    gone = ["a::test_it[1]", "b::test_it[1]", "a::test_it[2]"]
    assert renamed_tests(gone, ["c.Group::test_it[1]"], {}, {}) == {"a::test_it[1]": "c.Group::test_it[1]"}


@pytest.mark.parametrize(
    "line", ["from calc.{} import f", 'import {{ f }} from "../calc/{}.js";', "use calc::{}::f;", "[calc.{}]"]
)
def test_old_tests_follow_a_moved_module_and_nothing_else(line):
    before, after = {"t": line.format("add") + "\nf(1) == 1"}, {"t": line.format("plus") + "\nf(1) == 2"}
    assert following([("calc/add.x", "calc/plus.x")], before, after) == {"t": line.format("plus") + "\nf(1) == 1"}
    assert following([], before, after) == {}


@pytest.mark.parametrize("line", ["calc.{}(1, 2) == 3", "result.{} == 3", "f() == '{}'"])
def test_a_name_that_is_no_modules_is_not_followed(line):
    assert following([("calc/add.x", "calc/plus.x")], {"t": line.format("add")}, {"t": line.format("plus")}) == {}


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("head", ["#[cfg(test)]\nmod", "#[cfg(all(test, unix))]\n#[allow(unused)]\npub(crate) mod"])
def test_only_the_tests_of_a_rust_file_are_put_back(head, end):
    def source(code, test):
        module = f"{head} tests {{\n    fn t() {{\n        {test}\n    }}\n}}"
        return f"fn a() {{\n    {code}\n}}\n{module}\nfn b() {{ {code} }}\n".replace("\n", end)

    assert with_old_tests(source("old", r"old\1"), source("new", "new")) == source("new", r"old\1")
    assert with_old_tests("", source("new", "new")) == source("new", "new")
