import pytest

from b2m.guard.renamed import dropped, emptied

WRITTEN = {"a.test.js": "describe('neg', () => {\n  it('works', () => { assert(neg(1) < 0) })\n})\n"}
# As jest-junit and as Node name it.
NAMES = {"neg works::neg works", "test::neg > works"}


@pytest.mark.parametrize(
    "bare",
    [
        "it.todo('works')",
        'test.todo(\n  "works",\n)',
        "describe('works', () => {})",
        "describe(`works`, async function () {\n  // later\n  /* or\n never */\n});",
        "it('works')",
    ],
)
def test_a_test_that_keeps_only_its_title_is_emptied_and_may_then_go(bare):
    files = {"a.test.js": f"describe('neg', () => {{\n  {bare}\n}})\n"}
    assert emptied({*NAMES, "test::neg > networks"}, WRITTEN, files) == NAMES
    assert dropped(NAMES, files, {}) == NAMES
    assert not emptied(NAMES, files, WRITTEN)


def test_a_todo_beside_a_namesake_changes_nothing():
    both = {**WRITTEN, "b.test.js": "it.todo('works')"}
    assert not emptied(NAMES, WRITTEN, both)
    assert not dropped(NAMES, both, {})
