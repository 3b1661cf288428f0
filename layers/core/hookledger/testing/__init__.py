"""A pytest plugin that gives an application's tests a whole hookledger, with a clock that can jump."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from hookledger.testing.fixture import Hookledger
    from hookledger.testing.server import Server
    from hookledger.testing.webhook import Webhook

__all__ = ["Hookledger", "Server", "Webhook"]
_HOMES = {"Hookledger": "fixture", "Server": "server", "Webhook": "webhook"}


def __getattr__(name: str) -> Any:
    """These are imported on first use, as pytest loads this package for every project that has it."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
