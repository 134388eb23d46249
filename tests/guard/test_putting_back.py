"""Which part of a mixed file is about tests, and so is put back."""

import pytest

from b2m.core.project import Project
from b2m.guard.test_side import TestSide, is_a_test, loaded_by
from b2m.runners.make import with_old_rules

MAKEFILE = "OBJECTS = a.o \\\n\tb.o\ncheck: $(OBJECTS)\n\tcc -o t t.c $^\n\t./t\n"


@pytest.mark.parametrize("ends", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("old", "new", "stays"),
    [
        ("\tb.o", "\tb.o \\\n\tsrc/new.o", True),
        ("$^", "$^ -lm -pthread", True),
        ("\tb.o", "\tb.o other.o", False),
        ("t.c", "new.c", False),
        ("$^", "$^ -DNDEBUG", False),
        ("\t./t", "\t-./t", False),
        ("\t./t\n", "\t./t\n.IGNORE:\n", False),
    ],
)
def test_a_makefile_keeps_only_new_sources_and_libraries(old, new, stays, ends):
    before, after = (text.replace("\n", ends).encode() for text in (MAKEFILE, MAKEFILE.replace(old, new)))
    assert with_old_rules(before, after, ["src/new.c"]) == (after if stays else before)


@pytest.mark.parametrize(
    ("path", "text", "loaded"),
    [
        ("package.json", '{"scripts": {"test": "node --import ./a.js --test", "start": "node -r b.js"}}', ["a.js"]),
        (
            "web/jest.config.js",
            "{ setupFilesAfterEnv: ['<rootDir>/a.ts',\n'./b.js'], x: 'c.js' }",
            ["web/a.ts", "web/b.js"],
        ),
        ("vitest.config.ts", "{ test: { include: ['src/a.ts'] } }", []),
    ],
)
def test_the_files_that_a_runners_settings_load(path, text, loaded):
    assert list(loaded_by(path, text)) == loaded


def test_helpers_and_data_are_no_tests():
    tests = ["tests/test_a.py", "test_a-b.py", "a_test.go", "src/a.spec.tsx"]
    assert list(filter(is_a_test, [*tests, "tests/test_a/__init__.py", "test_data.json", "a.test.js.snap"])) == tests


@pytest.mark.parametrize(
    ("path", "checks"),
    [
        *((path, True) for path in ("check.sh", "scripts/verify.py", "data/expected_out.txt", "web/eslint.config.js")),
        *((path, False) for path in ("app/verify.py", "include/expected.hpp", "scripts/check_links.py")),
    ],
)
def test_scripts_and_answers_are_told_from_work_of_a_like_name(box, path, checks):
    box.contract("lib", serves=None)
    assert (path in TestSide(Project.open(box.root).map)) == checks
