"""A draft's tests while they wait for its work: packed into a record, and unpacked into files that may have changed."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import accumulate, groupby, pairwise

from b2m.core.project import Project
from b2m.core.records import WaitingTests

# Words and operators. A formatter adds and removes only the rest: spaces, quotes, brackets, commas and semicolons.
_TOKEN = re.compile(r"""\w+|[^\w\s'"`(){},;\\]""")


def packed(old: Mapping[str, str], new: Mapping[str, str]) -> WaitingTests:
    """Each file is kept whole, so that it can be merged with no history, as in a shallow clone.

    Lines that stay are joined, or the record would take as many lines of a pull request as its files have.
    """
    from difflib import unified_diff

    def pieces(one: list[str], other: list[str]) -> Iterator[str]:
        whole = list(unified_diff(one, other, n=len(one) + len(other)))[3:]
        for stays, run in groupby(whole, lambda line: line.startswith(" ")):
            lines = list(run)
            yield from [" " + _text(lines, " ")] if stays else lines

    return WaitingTests({path: tuple(pieces(old[path].splitlines(True), new[path].splitlines(True))) for path in new})


def as_drafted(tests: WaitingTests) -> dict[str, bytes]:
    return {path: _text(lines, " +").encode() for path, lines in tests.files.items()}


def added(tests: WaitingTests) -> dict[str, str]:
    return {path: _text(lines, "+") for path, lines in tests.files.items()}


def before(tests: WaitingTests) -> dict[str, str]:
    return {path: _text(lines, " -") for path, lines in tests.files.items()}


def are_in_new_files(tests: WaitingTests) -> bool:
    return not any(before(tests).values())


def as_diffs(tests: WaitingTests) -> dict[str, str]:
    from difflib import unified_diff

    def diff(lines: Iterable[str]) -> str:
        old, new = (_text(lines, marks).splitlines() for marks in (" -", " +"))
        return "\n".join(list(unified_diff(old, new, lineterm=""))[2:])

    return {path: diff(lines) for path, lines in tests.files.items()}


def files_in(project: Project, tests: WaitingTests) -> dict[str, bytes]:
    """What those of their files hold that the project has."""
    project.refuse_links_out(tests.files)
    return {path: file.read_bytes() for path in tests.files if (file := project.root / path).is_file()}


def unpacked(tests: WaitingTests, files: Mapping[str, bytes]) -> dict[str, bytes]:
    """Their files, with all else that the `files` of today have gained."""
    from b2m.system.merging import united

    found = {}
    for path, lines in tests.files.items():
        old, new = (_text(lines, marks).encode() for marks in (" -", " +"))
        today = files.get(path, old)
        if b"\r\n" in today and b"\r\n" not in old + new:  # Git converts line ends on the way into some checkouts.
            old, new = (text.replace(b"\n", b"\r\n") for text in (old, new))
        found[path] = new if today == old else united(old, today, new)
    return found


def lacking(tests: WaitingTests, files: Mapping[str, bytes]) -> list[str]:
    """The files that lack some of the words that the draft added. A formatter, or another test, takes none away."""

    def words(text: str) -> Counter[str]:
        return Counter(re.findall(r"\w+", text))

    return [
        path
        for path, lines in tests.files.items()
        if path not in files
        or words(_text(lines, "+")) - words(_text(lines, "-")) - words(files[path].decode(errors="replace"))
    ]


def altered(tests: WaitingTests, files: Mapping[str, bytes], titles: Collection[str]) -> list[str]:
    """The files in which a drafted test with one of these `titles` has changed by more than its layout."""

    def holds(text: str, test: str) -> bool:
        lines = [_TOKEN.findall(line) for line in text.splitlines()]
        tokens, wanted = [token for line in lines for token in line], _TOKEN.findall(test)
        # It must end with a line, or `or True` could follow.
        return any(tokens[max(0, end - len(wanted)) : end] == wanted for end in accumulate(map(len, lines)))

    return [
        path
        for path, lines in tests.files.items()
        if not all(holds(files.get(path, b"").decode(errors="replace"), test) for test in _tests_in(lines, titles))
    ]


def _tests_in(lines: Iterable[str], titles: Collection[str]) -> Iterator[str]:
    """Added lines, from each paragraph that has a title up to the next. Other tests may come between them."""
    for is_added, run in groupby(lines, lambda line: line.startswith("+")):
        paragraphs = re.split(r"\n\s*\n", _text(run, "+")) if is_added else []
        starts = [at for at, text in enumerate(paragraphs) if any(title in text for title in titles)]
        yield from ("\n".join(paragraphs[start:end]) for start, end in pairwise([*starts, len(paragraphs)]))


def _text(lines: Iterable[str], marks: str) -> str:
    return "".join(line[1:] for line in lines if line.startswith(tuple(marks)))
