"""Comparing texts without regard to case, accents or script."""

import re
import unicodedata

from b2m.kernel.map.map import Map
from b2m.kernel.records.types import Contract

_FILLER = frozenset(["and", "are", "for", "from", "its", "returns", "that", "the", "this", "when", "with"])


def folded(text: str) -> str:
    """The text in lower case and without accents."""
    if text.isascii():
        return text.lower()
    return unicodedata.normalize("NFC", re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold())))


def similar(map_: Map, contract: Contract, least: float = 0.5, most: int = 5) -> list[str]:
    """The other live contracts whose title or interface shares at least that part of its words with `contract`'s."""
    title, interface = _words(contract.title), _words(contract.interface)
    scores = {
        name: max(_overlap(title, _words(other.title)), _overlap(interface, _words(other.interface)))
        for name, other in map_.live.items()
        if name != contract.name
    }
    return sorted((name for name, score in scores.items() if score >= least), key=lambda name: -scores[name])[:most]


def _words(text: str) -> set[str]:
    """Chinese and Japanese put no space between words, so there each character counts as one."""
    return set(re.findall(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]{3,}", folded(text))) - _FILLER


def _overlap(these: set[str], those: set[str]) -> float:
    return len(these & those) / (len(these | those) or 1)
