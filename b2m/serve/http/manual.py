"""Plain pages, which need no script and no other host: the manual of the API, and the notice of an error."""

import re
from collections.abc import Iterator
from html import escape

from b2m.kernel.records.codec import Fields

_HEAD = """<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width"><link rel="icon" href="data:,">
<style>
:root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif }
body { max-width: 48rem; margin: 2rem auto; padding: 0 1rem }
h2 { font: 600 1.1rem ui-monospace, monospace; border-top: 1px solid #8885; padding-top: 1rem }
th, td { text-align: left; vertical-align: top; padding: 0 1.5rem 0 0 }
input, button { font: inherit; padding: .4rem .8rem }
</style>"""


def notice(error: str, remedy: str, form: str) -> str:
    return f"{_HEAD}<title>b2m</title><h1>b2m</h1><p><strong>{_prose(error)}</strong><p>{_prose(remedy)}</p>{form}"


def manual(document: Fields) -> str:
    info = document["info"]
    parts = [
        _HEAD,
        f"<title>b2m API</title><h1>b2m API {escape(info['version'])}</h1>",
        f"<p>{_prose(info['description'])}",
    ]
    parts.append('<p>For programs: <a href="openapi.json">openapi.json</a>.')
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            parts += [f"<h2>{method.upper()} {escape(path)}</h2>", f"<p>{_prose(operation['description'])}"]
            if rows := "".join(_rows(operation)):
                parts.append(f"<table><tr><th>Name<th>In<th>Type<th>{rows}</table>")
    return "\n".join(parts)


def _rows(operation: Fields) -> Iterator[str]:
    for each in operation.get("parameters", ()):
        yield _row(each["name"], each["in"], each["schema"], each["required"])
    if "requestBody" in operation:
        body = operation["requestBody"]["content"]["application/json"]["schema"]
        yield from (_row(name, "body", schema, name in body["required"]) for name, schema in body["properties"].items())


def _row(name: str, place: str, schema: Fields, required: bool) -> str:
    note = "Required. " * required + schema.get("description", "")
    return f"<tr><td><code>{escape(name)}</code><td>{place}<td>{escape(_type(schema))}<td>{_prose(note)}"


def _type(schema: Fields) -> str:
    if "anyOf" in schema:
        return " or ".join(_type(option) for option in schema["anyOf"] if option.get("type") != "null")
    return " or ".join(schema.get("enum") or [schema["type"]])


def _prose(text: str) -> str:
    return re.sub(r"`([^`]+)`", r"<code>\1</code>", escape(text))
