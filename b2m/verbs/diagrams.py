"""The map as Mermaid and as DOT."""

import re

from b2m.core.results import Graph, Node
from b2m.system.blocks import ASSUMED, one_line

_FILLS = {"done": "#c7f0d2", "open": "#ffe9b3", "deprecated": "#e3e3e3"}
_PRECEDENCE = ["RETIRED", "ABANDONED", "SKETCH_ACCEPTED", "GATE_FAILED", "PENDING", "DUPLICATE", "ACCEPTED"]


def mermaid(graph: Graph) -> str:
    # A name such as `end` would be a keyword, so nodes go by number.
    ids = {node.name: f"n{number}" for number, node in enumerate(graph.nodes)}
    lines = ["graph TD"]
    if graph.structural:
        lines.append(f'  caveat["{ASSUMED}"]')
    for node in graph.nodes:
        label = "<br>".join(re.sub(r"""["#%&<>`\\$*]""", lambda c: f"#{ord(c[0])};", part) for part in _label(node))
        lines.append(f'  {ids[node.name]}["{label}"]:::{node.status}')
    for (parent, child), verdict in _edges(graph).items():
        lines.append(f"  {ids[parent]} {'-->' if _is_solid(verdict) else '-.->'} {ids[child]}")
    lines += (f"  {ids[n.name]} -. superseded by .-> {ids[n.successor]}" for n in graph.nodes if n.successor in ids)
    lines += (f"  classDef {status} fill:{fill},color:#111" for status, fill in _FILLS.items())
    return "\n".join(lines) + "\n"


def dot(graph: Graph) -> str:
    names = {node.name for node in graph.nodes}
    lines = ["digraph b2m {", '  node [shape=box, style="rounded,filled"];']
    if graph.structural:
        lines.append(f"  label={_quoted(ASSUMED)};")
    for node in graph.nodes:
        lines.append(f'  {_quoted(node.name)} [label={_quoted(*_label(node))}, fillcolor="{_FILLS[node.status]}"];')
    for (parent, child), verdict in _edges(graph).items():
        lines.append(f"  {_quoted(parent)} -> {_quoted(child)}{'' if _is_solid(verdict) else ' [style=dashed]'};")
    for node in graph.nodes:
        if node.successor in names:
            lines.append(f'  {_quoted(node.name)} -> {_quoted(node.successor)} [style=dotted, label="superseded by"];')
    return "\n".join([*lines, "}"]) + "\n"


def _label(node: Node) -> list[str]:
    return [one_line(part) for part in (f"{node.name} ({node.status})", node.title) if part]


def _edges(graph: Graph) -> dict[tuple[str, str], str]:
    """One edge for each pair, with the best verdict of the submissions that draw it."""
    best: dict[tuple[str, str], str] = {}
    for edge in graph.edges:
        pair = edge.parent, edge.child
        best[pair] = max(best.get(pair, edge.verdict), edge.verdict, key=_PRECEDENCE.index)
    return best


def _is_solid(verdict: str) -> bool:
    return verdict in ("ACCEPTED", "DUPLICATE")


def _quoted(*lines: str) -> str:
    escaped = (one_line(line).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;") for line in lines)
    return '"' + "\\n".join(escaped) + '"'
