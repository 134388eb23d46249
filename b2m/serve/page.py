"""The map and a run as one page that needs nothing else. Its parts are in `static/`."""

from base64 import b64encode
from hashlib import sha256
from html import escape
from importlib import resources
from string import Template

from b2m.serve.page_data import PageData
from b2m.serve.run_data import RunData
from b2m.serve.work_data import WorkData
from b2m.system.blocks import as_json

_LIBRARIES = ("vendor/cytoscape.min", "vendor/cytoscape-dagre.min")
_LICENCES = ("vendor/cytoscape.LICENSE", "vendor/cytoscape-dagre.LICENSE", "vendor/dagre.LICENSE")
# In the order that they load. They share one scope, as a page opened from a file cannot import modules.
_SCRIPTS = (
    "parts",
    "model",
    "folds",
    "looks",
    "routes",
    "drawing",
    "lists",
    "detail",
    "access",
    "live",
    "run",
    "output",
    "steer",
    "work",
    "patch",
    "table",
    "main",
)


def page(page_data: PageData, live: bool = False, run_data: RunData | None = None, work: WorkData | None = None) -> str:
    """The HTML of the map's page. With `live`, the page follows `/api/atlas` on the server that it came from."""
    scripts = [_part(f"{name}.js") for name in (*_LIBRARIES, *_SCRIPTS)]
    return Template(_part("index.html")).substitute(
        policy=_policy(scripts, live),
        style="".join(_part(f"{name}.css") for name in ("style", "run", "work")),
        mode="live" if live else "file",
        atlas=_embedded(page_data),
        run=escape(as_json(run_data or RunData(now=0, checkout=None)).decode()),
        work=escape(as_json(work or WorkData()).decode()),
        scripts="\n".join(f"<script>{script}</script>" for script in scripts),
        licences="\n".join(map(_part, _LICENCES)),
    )


def _embedded(data: object) -> str:
    """With no "<" in it, no text can end the element that holds it."""
    return as_json(data).decode().replace("<", r"\u003c")


def _policy(scripts: list[str], live: bool) -> str:
    """The page's content security policy: only these very scripts may run, and they may reach no other host."""
    digests = (b64encode(sha256(script.encode()).digest()).decode() for script in scripts)
    allowed = {
        "default-src": "'none'",
        "script-src": " ".join(f"'sha256-{digest}'" for digest in digests),
        "style-src": "'unsafe-inline'",
        "img-src": "data:",
        "connect-src": "'self'" if live else "'none'",
        "base-uri": "'none'",
        "form-action": "'none'",
    }
    return "; ".join(f"{directive} {sources}" for directive, sources in allowed.items())


def _part(name: str) -> str:
    return (resources.files("b2m.serve") / "static" / name).read_text(encoding="utf-8")
