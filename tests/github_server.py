"""A stand-in for GitHub: its API on loopback, a bare repository behind that, and a `gh` that leads there.

`.ci/install` puts GitHub's OpenAPI description in `.openapi/`. With it there, each request and reply is checked against
it, and a reply first gets a dull value for every required field that b2m does not read. That does not cover GraphQL.
"""

import json
import re
import subprocess
import sys
import threading
import time
from functools import cache
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import count
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from jsonschema import Draft4Validator

DESCRIPTION = Path(__file__).resolve().parent.parent / ".openapi/package/generated/api.github.com.json"
TOKEN = "dummy-" + "Zq7" * 9
REPO = "/repos/{owner}/{repo}"

GH = """#!{python} -IS
import os, socket, sys
_, verb, address, _, *options = sys.argv
options = list(zip(options[::2], options[1::2]))
assert verb == "api"
if "GH_TOKEN" not in os.environ:
    sys.exit(4)
body = sys.stdin.buffer.read() if ("--input", "-") in options else b""
lines = [f"{{dict(options)['--method']}} {{address if '://' in address else '/' + address}} HTTP/1.0"]
lines += [f"Content-Length: {{len(body)}}", "Authorization: token " + os.environ["GH_TOKEN"]]
lines += [value for name, value in options if name == "--header"]
with socket.create_connection(("127.0.0.1", {port})) as line:
    line.sendall("\\r\\n".join([*lines, "", ""]).encode() + body)
    reply = line.makefile("rb").read()
sys.stdout.buffer.write(reply)
sys.exit(0 if reply[9:10] == b"2" and b'"errors": ' not in reply else "gh: " + (reply[9:12].decode() or "EOF"))
"""


@cache
def description():
    def plain(schema):
        """OpenAPI's `nullable`, as JSON Schema says it."""
        return {"anyOf": [{"type": "null"}, schema]} if schema.get("nullable") is True else schema

    return json.loads(DESCRIPTION.read_bytes(), object_hook=plain) if DESCRIPTION.exists() else None


def resolved(node):
    while "$ref" in node:
        _, _, kind, name = node["$ref"].split("/")
        node = description()["components"][kind][name]
    return node


def faults(value, schema):
    validator = Draft4Validator({"components": description()["components"], "allOf": [schema]})
    return [f"{error.json_path}: {error.message[:200]}" for error in validator.iter_errors(value)]


def filled(value, schema):
    """The value with all that the schema requires. `...` is one that is yet to be made up."""
    schema = resolved(schema)
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        if choices[0] == {"type": "null"}:
            return None if value in (None, ...) else filled(value, choices[1])
        known = value.keys() if isinstance(value, dict) else set()
        return filled(value, max(choices, key=lambda each: len(known & resolved(each).get("properties", {}).keys())))
    if fields := schema.get("properties"):
        given = dict.fromkeys(schema.get("required", ()), ...) | ({} if value is ... else value)
        return {name: filled(inner, fields[name]) for name, inner in given.items()}  # An unknown field raises.
    if value is ...:
        dull = {"string": "x", "integer": 1, "number": 1, "boolean": False, "array": [], "object": {}}
        return schema.get("enum", [dull[schema.get("type", "object")]])[0]
    return [filled(each, schema["items"]) for each in value] if schema.get("type") == "array" else value


class Refused(Exception):
    """A status and a message."""


def route(method, path):
    def mark(function):
        ROUTES.append(
            (method, path, re.compile(re.sub(r"{\w+}", "([^/]+)", path.replace(REPO, "/repos/acme/till"))), function)
        )
        return function

    return mark


ROUTES = []


class GitHubServer:
    """Becomes the `origin` of a `Sandbox`, whose `main` it takes. Use it in a `with` block.

    `writes` lists each change that was asked for. `trouble` lists what becomes of the next requests: None, `down`,
    `limited`, `spent`, or `lost` for a request that is carried out and gets no reply. `after_write` is called before a
    write is answered.
    """

    def __init__(self, box, page_size=2):
        self.box, self.page_size, self.bare = box, page_size, box.home / "till.git"
        self.issues, self.pulls, self.comments, self.checks, self.statuses = {}, {}, {}, {}, {}
        self.access = {"runner": "write", "owner": "admin", "writer": "write", "stranger": "read"}
        self.writes, self.trouble, self.faults, self.after_write = [], [], [], lambda method, path: None
        self._numbers, self._ids, self._seconds, self.lock = count(1), count(1000), count(), threading.RLock()
        self._http = HTTPServer(("127.0.0.1", 0), Handler)
        self._http.github, self.port = self, self._http.server_port
        (gh := box.home / "gh-bin/gh").parent.mkdir()
        gh.write_text(GH.format(python=sys.executable, port=self.port))
        gh.chmod(0o755)
        box.env |= {"PATH": f"{gh.parent}:{box.env['PATH']}", "GH_TOKEN": TOKEN}
        box.env.pop("GH_HOST", None)
        box.git("clone", "--quiet", "--bare", ".", self.bare)
        box.git("remote", "add", "origin", url := "https://github.localhost/acme/till.git")
        box.git("config", f"url.{self.bare}.insteadOf", url)
        box.git("fetch", "--quiet", "origin")

    def __enter__(self):
        threading.Thread(target=self._http.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._http.shutdown()
        self._http.server_close()
        assert not self.faults, self.faults

    def git(self, *arguments):
        return self.box.git("--git-dir", self.bare, *arguments)

    def now(self):
        return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(1_800_000_000 + next(self._seconds)))

    # What people do.

    def file_issue(self, title, body="", labelled_by="owner", blocked_by=(), sub_issues=()):
        number = next(self._numbers)
        shown = {"number": number, "title": title, "body": body or None, "state": "open", "labels": []}
        shown["html_url"] = f"https://github.localhost/acme/till/issues/{number}"
        self.issues[number] = {"shown": shown, "events": [], "edited": None}
        self.issues[number] |= {"blocked_by": list(blocked_by), "sub_issues": list(sub_issues)}
        if labelled_by:
            self.label(number, labelled_by)
        return number

    def label(self, number, by, name="b2m"):
        self._happened(number, "labeled", by, label={"name": name})
        self.issues[number]["shown"]["labels"].append({"name": name})

    def edit_issue(self, number, by, **fields):
        if "title" in fields:
            self._happened(number, "renamed", by, rename={"from": "", "to": fields["title"]})
        if "state" in fields:
            self._happened(number, "reopened" if fields["state"] == "open" else "closed", by)
        if "body" in fields:
            self.issues[number]["edited"] = self.now()
        self.issues[number]["shown"] |= fields

    def _happened(self, number, event, by, **more):
        self.issues[number]["events"].append({"event": event, "actor": {"login": by}, "created_at": self.now(), **more})

    def comment(self, number, by, body):
        id, now = next(self._ids), self.now()
        made = {"id": id, "user": {"login": by}, "body": body, "created_at": now, "updated_at": now}
        made["html_url"] = f"https://github.localhost/acme/till/issues/{number}#issuecomment-{id}"
        self.comments[id] = number, made
        return made

    def comments_on(self, number, by=None):
        every = [made for on, made in list(self.comments.values()) if on == number]
        return [made for made in every if by in (None, made["user"]["login"])]

    def review(self, number, by, body, state="CHANGES_REQUESTED", lines=()):
        """Each of the `lines` is a path, a line and what is said of it."""
        pull, id, now = self.pulls[number], next(self._ids), self.now()
        common = {"user": {"login": by}, "commit_id": self.shown(pull)["head"]["sha"]}
        for path, line, text in lines:
            said = {"path": path, "line": line, "body": text, "created_at": now, "updated_at": now}
            pull["lines"].append(common | said | {"id": next(self._ids), "pull_request_review_id": id})
        pull["reviews"].append(common | {"id": id, "body": body, "state": state, "submitted_at": now})

    def check(self, number, name, conclusion, summary=None):
        run = {
            "id": next(self._ids),
            "name": name,
            "conclusion": conclusion,
            "output": {"title": None, "summary": summary},
        }
        self.checks.setdefault(self.shown(self.pulls[number])["head"]["sha"], []).append(run)

    def merge(self, number, squash=True):
        """As the button does, where merged branches are deleted. What was stacked on the branch gets its base."""
        with self.lock:
            pull = self.pulls[number]
            head, base = (self.git("rev-parse", f"refs/heads/{pull[end]}") for end in ("head", "base"))
            tree = self.git("merge-tree", "--write-tree", base, head)
            parents = ["-p", base] if squash else ["-p", base, "-p", head]
            commit = self.git("commit-tree", tree, *parents, "-m", f"{pull['title']} (#{number})")
            self.git("update-ref", f"refs/heads/{pull['base']}", commit, base)
            self.git("update-ref", "-d", f"refs/heads/{pull['head']}")
            pull |= {"state": "closed", "merged_at": self.now(), "sha": head}
            for other in self.pulls.values():
                if other["base"] == pull["head"]:
                    other["base"] = pull["base"]
            for closed in re.findall(r"(?i)\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):? #(\d+)", pull["body"]):
                if pull["base"] == "main" and int(closed) in self.issues:
                    self.issues[int(closed)]["shown"]["state"] = "closed"

    def tip(self, branch):
        asked = ["git", "--git-dir", self.bare, "rev-parse", "--verify", "--quiet", f"refs/heads/{branch}"]
        return subprocess.run(asked, env=self.box.env, capture_output=True, text=True).stdout.strip()

    def shown(self, pull):
        if pull["state"] == "open":
            pull["sha"] = self.tip(pull["head"])
        return {name: pull[name] for name in ("number", "state", "title", "merged_at")} | {
            "body": pull["body"] or None,
            "html_url": f"https://github.localhost/acme/till/pull/{pull['number']}",
            "head": {"ref": pull["head"], "sha": pull["sha"]},
            "base": {"ref": pull["base"], "sha": self.tip(pull["base"])},
        }

    # The API. `asked` is a request's query and body.

    @route("GET", "/user")
    def _user(self, asked):
        return {"login": "runner"}

    @route("POST", "/graphql")
    def _last_edit(self, asked):
        if not (issue := self.issues.get(asked["variables"]["number"])):
            return {"data": {"repository": {"issue": None}}, "errors": [{"message": "Could not resolve to an Issue"}]}
        found = {
            "title": issue["shown"]["title"],
            "body": issue["shown"]["body"] or "",
            "lastEditedAt": issue["edited"],
        }
        return {"data": {"repository": {"issue": found}}}

    @route("GET", REPO + "/collaborators/{username}/permission")
    def _permission(self, asked, login):
        return {"permission": self.access[login]}

    @route("GET", REPO + "/issues")
    def _issues(self, asked):
        every = [issue["shown"] for issue in list(self.issues.values())[::-1]]
        labelled = [each for each in every if {"name": asked["labels"]} in each["labels"]]
        return [each for each in labelled if asked.get("state", "open") in ("all", each["state"])]

    @route("GET", REPO + "/issues/{issue_number}")
    def _issue(self, asked, number):
        return self.issues[number]["shown"]

    @route("GET", REPO + "/issues/{issue_number}/events")
    def _events(self, asked, number):
        return self.issues[number]["events"]

    @route("GET", REPO + "/issues/{issue_number}/sub_issues")
    def _sub_issues(self, asked, number):
        return [self.issues[each]["shown"] for each in self.issues[number]["sub_issues"]]

    @route("GET", REPO + "/issues/{issue_number}/dependencies/blocked_by")
    def _blockers(self, asked, number):
        return [self.issues[each]["shown"] for each in self.issues[number]["blocked_by"]]

    @route("GET", REPO + "/issues/{issue_number}/comments")
    def _comments(self, asked, number):
        return self.comments_on(number)

    @route("POST", REPO + "/issues/{issue_number}/comments")
    def _comment(self, asked, number):
        return self.comment(number, "runner", asked["body"])

    @route("PATCH", REPO + "/issues/comments/{comment_id}")
    def _edit_comment(self, asked, id):
        self.comments[id][1].update(body=asked["body"], updated_at=self.now())
        return self.comments[id][1]

    @route("GET", REPO + "/pulls")
    def _pulls(self, asked):
        pulls = [pull for pull in self.pulls.values() if asked.get("head") in (None, f"acme:{pull['head']}")]
        return [self.shown(pull) for pull in pulls[::-1] if asked.get("state", "open") in ("all", pull["state"])]

    @route("POST", REPO + "/pulls")
    def _open(self, asked):
        if any((pull["head"], pull["state"]) == (asked["head"], "open") for pull in self.pulls.values()):
            raise Refused(422, "A pull request already exists")
        if not (self.tip(asked["head"]) and self.tip(asked["base"])):
            raise Refused(422, "No such branch")
        number = next(self._numbers)
        self.pulls[number] = {"number": number, "state": "open", "merged_at": None, "reviews": [], "lines": []} | asked
        return self.shown(self.pulls[number])

    @route("PATCH", REPO + "/pulls/{pull_number}")
    def _update(self, asked, number):
        self.pulls[number] |= asked
        return self.shown(self.pulls[number])

    @route("GET", REPO + "/pulls/{pull_number}/reviews")
    def _reviews(self, asked, number):
        return self.pulls[number]["reviews"]

    @route("GET", REPO + "/pulls/{pull_number}/comments")
    def _lines(self, asked, number):
        return self.pulls[number]["lines"]

    @route("GET", REPO + "/commits/{ref}/check-runs")
    def _checks(self, asked, sha):
        return {"check_runs": self.checks.get(sha, [])}

    @route("GET", REPO + "/commits/{ref}/status")
    def _statuses(self, asked, sha):
        return {"statuses": self.statuses.get(sha, [])}

    def answer(self, method, url, body):
        """The status, the headers and the JSON for a request."""
        query, headers = dict(parse_qsl(url.query)), {}
        path, found, function = next(
            (path, found, function)
            for verb, path, pattern, function in ROUTES
            if verb == method and (found := pattern.fullmatch(url.path))
        )
        if len(body.get("body", "")) > 65_536 or len(body.get("title", "")) > 256:
            raise Refused(422, "It is too long")
        try:
            places = [int(each) if re.fullmatch(r"\d{1,9}", each) else unquote(each) for each in found.groups()]
            reply = function(self, query | body, *places)
        except KeyError:
            raise Refused(404, "Not Found") from None
        if isinstance(reply, list):
            end = (page := int(query.get("page", 1))) * self.page_size
            if end < len(reply):
                more = urlencode(query | {"page": page + 1})
                headers["Link"] = f'<http://api.github.localhost{url.path}?{more}>; rel="next"'
            reply = reply[end - self.page_size : end]
        if path == "/graphql":
            return 200, headers, reply
        status = 201 if method == "POST" else 200
        if description():
            reply = self._described(description()["paths"][path][method.lower()], query, body, status, reply)
        if method != "GET":
            self.writes.append((method, url.path))
            self.after_write(method, url.path)
        return status, headers, reply

    def _described(self, operation, query, body, status, reply):
        parameters = {each["name"]: each["schema"] for each in map(resolved, operation.get("parameters", ()))}
        for name, value in query.items():
            self.faults += faults(int(value) if name.endswith("page") else value, parameters[name])
        if body:
            schema = resolved(operation["requestBody"]["content"]["application/json"]["schema"])
            self.faults += faults(body, schema | {"additionalProperties": False})
        schema = resolved(operation["responses"][str(status)])["content"]["application/json"]["schema"]
        self.faults += faults(reply := filled(reply, schema), schema)
        return reply


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        github = self.server.github
        body = json.loads(b"".join(self.chunks()) or "{}")
        trouble = github.trouble.pop(0) if github.trouble else None
        status, headers, reply = {
            "down": (502, {}, {"message": "Bad Gateway"}),
            "limited": (403, {"Retry-After": 1}, {"message": "You have exceeded a secondary rate limit"}),
            "spent": (403, {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": int(time.time()) + 1}, {}),
        }.get(trouble, (None, {}, None))
        try:
            if self.headers["Authorization"] != f"token {TOKEN}":
                raise Refused(401, "Bad credentials")
            if not status:
                with github.lock:
                    status, headers, reply = github.answer(self.command, urlsplit(self.path), body)
        except Refused as refusal:
            status, reply = refusal.args[0], {"message": refusal.args[1]}
        except Exception as error:
            github.faults.append(f"{self.command} {self.path}: {error!r}")
            status, reply = 400, {"message": github.faults[-1]}
        data = json.dumps(reply).encode()
        headers["ETag"] = f'"{sha256(data + str(headers).encode()).hexdigest()}"'
        if self.headers["If-None-Match"] == headers["ETag"]:
            status, data = 304, b""
        if trouble != "lost":
            self.send_response(status)
            for name, value in (headers | {"Content-Type": "application/json", "Content-Length": len(data)}).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)

    do_POST = do_PATCH = do_GET

    def chunks(self):
        """The real gh sends its input in chunks."""
        yield self.rfile.read(int(self.headers.get("Content-Length", 0)))
        while self.headers["Transfer-Encoding"] and (chunk := self.rfile.read(int(self.rfile.readline(), 16) + 2)[:-2]):
            yield chunk

    def log_message(self, *_):
        """Tests read `writes`."""
