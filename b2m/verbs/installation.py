"""Where the workflow that `init` writes can install this b2m from."""

import json
import re
from importlib import metadata
from urllib.parse import urlencode, urlsplit


def installed_from() -> str | None:
    """An address from which pip can install this very b2m, or None if it has no public one."""
    try:
        record = metadata.distribution("b2m").read_text("direct_url.json")
    except metadata.PackageNotFoundError:
        return None
    return public_source(record) if record else None


def public_source(record: str) -> str | None:
    """What pip can install on another machine, given a `direct_url.json`. It holds no credentials."""
    try:
        stated = json.loads(record)
        url = urlsplit(stated["url"])
        # A query may be a signature, and the URL is of no use without it.
        if url.scheme not in ("https", "ssh") or url.query or url.hostname in (None, "localhost", "127.0.0.1"):
            return None
        # A runner has no SSH key, so it gets the same repository over HTTPS.
        port = f":{url.port}" if url.port and url.scheme == "https" else ""
        source = f"https://{url.hostname}{port}{url.path}"
        if "vcs_info" in stated:
            source = f"{stated['vcs_info']['vcs']}+{source}@{stated['vcs_info']['commit_id']}"
        details = {
            "sha256": stated.get("archive_info", {}).get("hashes", {}).get("sha256"),
            "subdirectory": stated.get("subdirectory"),
        }
    except (ValueError, KeyError, TypeError, AttributeError):
        return None
    if fragment := urlencode({key: value for key, value in details.items() if value}, safe="/"):
        source += f"#{fragment}"
    return source if re.fullmatch(r"(git\+)?https://[\w.~:/@%+#=&-]+", source, re.ASCII) else None
