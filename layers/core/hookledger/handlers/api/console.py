"""Serving the files in `hookledger/console`. They need no key, as all their data comes from the API."""

import functools
import json
from pathlib import Path

from hookledger.handlers.http import HttpAnswer
from hookledger.model.errors import NotFound
from hookledger.model.identity import digest
from hookledger.model.states import REDRIVABLE_SKIPS

FOLDER = Path(__file__).parents[2] / "console"
TYPES = {".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)


def serve(path: str, headers: dict[str, str]) -> HttpAnswer:
    if not path.startswith("/console/"):
        return {"statusCode": 302, "headers": {"location": "/console/"}, "body": ""}
    found = _files().get(path.removeprefix("/console/") or "index.html")
    if found is None:
        raise NotFound("path", "the console has no such file")
    fresh = headers.get("if-none-match") == found["headers"]["etag"]
    return found | {"statusCode": 304, "body": ""} if fresh else found


@functools.cache
def _files() -> dict[str, HttpAnswer]:
    """A request picks one of these by name, and so never reaches the file system."""
    texts = {
        file.relative_to(FOLDER).as_posix(): file.read_text("utf-8")
        for file in FOLDER.rglob("*")
        if file.suffix in TYPES
    }
    # The console imports this module, so that it has no copy of the rule to keep up to date.
    texts["rules.js"] = f"export const REDRIVABLE_SKIPS = {json.dumps(REDRIVABLE_SKIPS)};\n"
    return {name: _answer(name, text) for name, text in texts.items()}


def _answer(name: str, text: str) -> HttpAnswer:
    headers = {
        "content-type": f"{TYPES[Path(name).suffix]}; charset=utf-8",
        "content-security-policy": POLICY,
        "x-content-type-options": "nosniff",
        "referrer-policy": "no-referrer",
        "cache-control": "no-cache",
        "etag": f'"{digest(text)}"',
    }
    return {"statusCode": 200, "headers": headers, "body": text}
