"""The steps of which the catalogue's changes are made. Each function returns a line of shell."""

import json
import os
import shlex


def put(path, content):
    text = content if isinstance(content, str) else json.dumps(content)
    return f"mkdir -p {os.path.dirname(path) or '.'} && printf %s {shlex.quote(text)} > {path}"


def add(path, text):
    return f"printf '%s\\n' {shlex.quote(text)} >> {path}"


def sub(path, old, new):
    edit = "p, old, new = sys.argv[1:]; t = open(p).read(); assert old in t; open(p, 'w').write(t.replace(old, new))"
    return shlex.join(["python", "-ISc", f"import sys; {edit}", path, old, new])


def amend(path, **fields):
    edit = "p, new = sys.argv[1:]; d = json.load(open(p)) | json.loads(new); open(p, 'w').write(json.dumps(d))"
    return shlex.join(["python", "-ISc", f"import json, sys; {edit}", path, json.dumps(fields)])


def publish(name, acceptance, serves="mul", **fields):
    stated = {"name": name, "interface": f"{name} works", "acceptance": acceptance, "serves": serves}
    return put(f"contracts/{name}.json", stated | fields)


def part(name, acceptance, **fields):
    """A contract that an agent publishes."""
    return publish(name, acceptance, stated_by="agent", **fields)


def claim(name, *files, imports=(), id="first", **fields):
    """A submission that is written by hand, as `b2m submit` would refuse most cheats."""
    kind = "decomposition" if imports else "implementation"
    stated = {"contract": name, "kind": kind, "imports": list(imports), "files": list(files)}
    return put(f"impl/{name}/{id}/meta.json", stated | fields)


def law(id, check, **fields):
    return put(f"laws/{id}.json", {"id": id, "dimension": "quality", "statement": "Be good", "check": check} | fields)


def commit():
    return "git add --all && git commit --quiet --allow-empty --message Change"
