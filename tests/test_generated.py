import pytest

import generated
from sandbox import REPOSITORY


@pytest.mark.parametrize(("path", "text"), generated.files().items(), ids=list(generated.files()))
def test_a_generated_file_is_current(path, text):
    assert (REPOSITORY / path).read_text() == text, "run tools/regenerate"


def test_every_flag_key_and_function_of_a_release_is_still_offered():
    assert set(generated.PROMISES.read_text().splitlines()) - set(generated.offered()) == set()


def test_nothing_is_offered_by_accident():
    assert set(generated.offered()) - set(generated.PROMISES.read_text().splitlines()) == set(), "run tools/regenerate"


@pytest.mark.parametrize("context", list(generated.commands()), ids=lambda context: context.command_path)
def test_the_help_of_each_command_has_an_example(context):
    assert f"Example:\n    {context.command_path}" in context.get_help()


def test_the_shell_completes_commands_and_flags(box):
    def completions(line):
        words = {"_B2M_COMPLETE": "bash_complete", "COMP_WORDS": line, "COMP_CWORD": str(len(line.split()) - 1)}
        return [row.partition(",")[2] for row in box.run(env=words)[0].splitlines()]

    assert completions("b2m fr") == ["frontier", "frame"]
    assert completions("b2m verify --str") == ["--structural"]
