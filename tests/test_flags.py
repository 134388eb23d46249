"""A flag that several commands take says the same in each."""

from collections import defaultdict

import click

from generated import commands

# These name another thing in each command, or say what is particular to it.
VARYING = {
    *("--agent", "--check", "--dry-run", "--file", "--jobs", "--onto", "--remote", "--root"),
    *("--acceptance", "--base", "--format", "--id", "--interface", "--limit", "--out", "--serves", "--title"),
}


def options():
    return [each for context in commands() for each in context.command.params if isinstance(each, click.Option)]


def test_a_shared_flag_has_one_help_text():
    helps = defaultdict(set)
    for option in options():
        helps[option.opts[-1]].add((option.metavar, option.help))
    assert {flag for flag, texts in helps.items() if len(texts) > 1} == VARYING


def test_every_flag_is_explained_and_no_value_is_named_after_a_type_of_click():
    assert [option.opts for option in options() if not (option.help or "").endswith(".")] == []
    assert [each.command_path for each in commands() if " RANGE" in each.get_help()] == []
