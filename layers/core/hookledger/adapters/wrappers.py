"""Finding our own payload in a push or a cron call. Infrai does not document what it wraps that in."""

from collections.abc import Iterator
from typing import Any

import msgspec

DEPTH = 8
NAMES_LOGGED = 40
NAME_CHARS = 40


def objects_with(body: bytes, field: str) -> list[dict[str, Any]]:
    """Those that hold text under this name. Only its seal or token shows that one is ours."""
    return [found for _, found in _objects(body) if isinstance(found.get(field), str)]


def key_names(body: bytes) -> list[str]:
    """The shape of a body, as paths such as `data.messages[].id`. It has no value, so it can be logged."""
    names: dict[str, None] = {}
    for path, found in _objects(body):
        for name in found:
            names[f"{path}.{name[:NAME_CHARS]}".removeprefix(".")] = None
            if len(names) == NAMES_LOGGED:
                return list(names)
    return list(names)


def _objects(body: bytes) -> Iterator[tuple[str, dict[str, Any]]]:
    """Every object with its path, the shallowest first. Text that holds JSON is looked into."""
    level = [("", _parsed(body))]
    for _ in range(DEPTH):
        deeper: list[tuple[str, Any]] = []
        for path, value in level:
            if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
                value = _parsed(value.encode())
            if isinstance(value, dict):
                yield path, value
                deeper += [(f"{path}.{name[:NAME_CHARS]}", member) for name, member in value.items()]
            elif isinstance(value, list):
                item_path = f"{path}[]"
                deeper += [(item_path, member) for member in value]
        level = deeper


def _parsed(text: bytes) -> Any:
    try:
        return msgspec.json.decode(text)
    except (ValueError, RecursionError):
        return None
