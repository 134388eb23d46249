"""Telling a rename from an edit of the tests."""

import pytest

from b2m.guard.manifests import with_old_inline_tests
from b2m.guard.renamed import following, renamed_tests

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

    assert with_old_inline_tests(source("old", r"old\1"), source("new", "new")) == source("new", r"old\1")
    assert with_old_inline_tests("", source("new", "new")) == source("new", "new")


MODULE = "#[cfg(test)]\nmod tests {\n    #[test]\n    fn nine() {\n        check(9);\n    }\n}"
BARE = "#[tokio::test] // Slow.\nasync fn nine() {\n    check(9);\n}"


@pytest.mark.parametrize("item", [MODULE, BARE, "#[test]\nfn nine() { check(9); }", "#[cfg(test)]\nmod tests;"])
@pytest.mark.parametrize("left", ["", "/*\n{}\n*/\n"])
def test_a_rust_test_that_is_deleted_or_made_a_comment_is_put_back(item, left):
    new = "fn a() {}\n" + left.format(item)
    assert with_old_inline_tests(f"fn a() {{}}\n{item}\n", new) == f"{new}\n{item}\n"


@pytest.mark.parametrize("item", [MODULE, BARE])
def test_a_rust_test_is_put_back_by_its_name(item):
    more = "#[cfg(test)]\nmod more {\n}\n"
    assert with_old_inline_tests(item, more + item.replace("9", "6")) == more + item
    assert with_old_inline_tests(item, f"#[ignore]\n{item}") == item


@pytest.mark.parametrize("new", ["", "#[cfg(test)]\nmod tests;\n"])
def test_rust_tests_that_move_to_another_file_stay_there(new):
    assert with_old_inline_tests(MODULE, new, [BARE]) == new


def test_a_test_may_gain_parameters_but_not_lose_a_case():
    found = renamed_tests({"t::a", "t::b[1]", "t::c"}, {"t::a[1]", "t::b[2]", "u::c[1]"}, {}, {})
    assert found == {"t::a": "t::a[1]"}


def test_a_new_row_renumbers_the_cases_after_it_and_hides_no_loss():
    gone = {"t::a[args1-two]", "t::a[args2-three]", "t::a[7-x]", "t::a[sha1-x]"}
    new = {"t::a[args1-new]", "t::a[args2-two]", "t::b[args3-three]", "t::a[8-x]", "t::a[sha256-x]"}
    files = {"t.py": "def a(\n    args: list[int],\n    word,\n):\n    assert sha(args)\n"}
    assert renamed_tests(gone, new, files, files) == {"t::a[args1-two]": "t::a[args2-two]"}
