"""`b2m search`: find contracts, attempts, questions and feedback by what they say, and contracts that are alike."""

import re
import sqlite3
import unicodedata
from contextlib import closing

from b2m.core.map import Attempt, Map
from b2m.core.project import Project, Where
from b2m.core.records import Contract
from b2m.core.results import AttemptMatch, ContractMatch, Matches, MessageMatch
from b2m.system.errors import Refusal

_FILLER = frozenset(["and", "are", "for", "from", "its", "returns", "that", "the", "this", "when", "with"])

MAX_TERMS = 50
_EXCERPT = 160
# Punctuation that belongs to the sentence, unlike that of `C++` and `.env`.
_AROUND, _AFTER = "\"'`()«»“”「」", ".,;:?!。、"

Documents = dict[str, tuple[str, str]]


def search(dir: Where = None, *, text: str, limit: int = 20) -> Matches:
    """Contracts, attempts and messages that hold any of the words, in any script: first those with most of them."""
    words = _folded(text.replace("\0", " ")).split()
    terms = list(dict.fromkeys(word.lstrip(_AROUND).rstrip(_AROUND + _AFTER) or word for word in words))
    if not 0 < len(terms) <= MAX_TERMS:
        raise Refusal(f"A search takes from 1 to {MAX_TERMS} words, and this one has {len(terms)}.")
    map_ = Project.open(dir).map
    contracts = {
        name: (f"{name} {contract.title}", _statement(map_, name)) for name, contract in map_.contracts.items()
    }
    attempts = {attempt.key: attempt for group in map_.attempts.values() for attempt in group}
    stories = {key: ("", story) for key, attempt in attempts.items() if (story := _story(attempt))}
    messages = {f"{each.kind} {each.key}": each for group in map_.messages.values() for each in group}
    said = {key: ("", message.record.text) for key, message in messages.items()}
    return Matches(
        contracts=[
            ContractMatch(
                name, map_.contracts[name].title, name in map_.deprecations, _excerpt(contracts[name][1], terms)
            )
            for name in _ranked(contracts, terms)[:limit]
        ],
        submissions=[
            AttemptMatch(key, attempts[key].dead_end is not None, _excerpt(stories[key][1], terms))
            for key in _ranked(stories, terms)[:limit]
        ],
        messages=[
            MessageMatch(messages[key].kind, messages[key].key, _excerpt(said[key][1], terms))
            for key in _ranked(said, terms)[:limit]
        ],
    )


def similar(map_: Map, contract: Contract, least: float = 0.5, most: int = 5) -> list[str]:
    """The other live contracts whose title or interface shares at least that part of its words with `contract`'s."""
    title, interface = _words(contract.title), _words(contract.interface)
    scores = {
        name: max(_overlap(title, _words(other.title)), _overlap(interface, _words(other.interface)))
        for name, other in map_.live.items()
        if name != contract.name
    }
    return sorted((name for name, score in scores.items() if score >= least), key=lambda name: -scores[name])[:most]


def _folded(text: str) -> str:
    """The text in lower case and without accents."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold())))


def _words(text: str) -> set[str]:
    """Chinese and Japanese put no space between words, so there each character counts as one."""
    return set(re.findall(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]{3,}", _folded(text))) - _FILLER


def _overlap(these: set[str], those: set[str]) -> float:
    return len(these & those) / (len(these | those) or 1)


def _statement(map_: Map, name: str) -> str:
    contract, line = map_.contracts[name], map_.deprecations.get(name)
    return " ".join([contract.interface, contract.nl_description, *contract.criteria, line.reason if line else ""])


def _story(attempt: Attempt) -> str:
    reason = attempt.dead_end.reason if attempt.dead_end else ""
    return f"{reason} {attempt.submission.notes if attempt.submission else ''}".strip()


def _ranked(documents: Documents, terms: list[str]) -> list[str]:
    """The keys of the documents that hold any term, best first.

    Trigrams cannot find a word of two characters, as many Chinese ones are. So Python matches, and BM25 ranks.
    """
    texts = {key: (_folded(heading), _folded(body)) for key, (heading, body) in documents.items()}
    found = {key: n for key, (head, body) in texts.items() if (n := sum(t in head or t in body for t in terms))}
    query = " OR ".join('"' + term.replace('"', '""') + '"' for term in terms)
    with closing(sqlite3.connect(":memory:")) as index:
        index.execute("CREATE VIRTUAL TABLE texts USING fts5(key UNINDEXED, heading, body, tokenize='trigram')")
        index.executemany("INSERT INTO texts VALUES (?, ?, ?)", ((key, *texts[key]) for key in found))
        cost = dict(index.execute("SELECT key, bm25(texts, 0, 5, 1) FROM texts WHERE texts MATCH ?", [query]))
    return sorted(found, key=lambda key: (terms != [_folded(key)], -found[key], cost.get(key, 0), key))


def _excerpt(body: str, terms: list[str]) -> str:
    body = " ".join(body.split())
    first = min((place for term in terms if (place := _folded(body).find(term)) >= 0), default=0)
    start = max(0, min(first - _EXCERPT // 4, len(body) - _EXCERPT))
    end = start + _EXCERPT
    return f"{'…' if start else ''}{body[start:end]}{'…' if end < len(body) else ''}"
