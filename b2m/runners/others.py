"""Runners of which b2m knows little but names and a closing line: RSpec, minitest, ExUnit and the shell."""

from b2m.runners.base import SOME, Runner


class Others(Runner):
    name = "others"
    task_programs = "just mix swift dotnet"
    no_input_option = r"--(exclude|output|filter|reporter)"
    loading_option = r"--(?:config|require)[ =]"
    settings = ".rspec .rspec-local Rakefile rakefile *.rake .bundle/ justfile Justfile Taskfile.yml"
    test_file = r"[._](test|spec)\.(rb|exs)$"
    standalone_file = r"\.(sh|bats)$"
    none_passed = r"0 (?:examples|runs|tests), (?:0 assertions, )?0 failures"
    some_passed = rf"(?:\d+ \w+, )*{SOME} (?:example|run|test|doctest)s?, (?:\d+ \w+, )*0 failures"
    cannot_load = r"\(LoadError\)|error occurred while loading|: [Ss]yntax error"


RUNNER = Others()
