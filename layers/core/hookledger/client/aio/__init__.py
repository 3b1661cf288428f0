"""A typed client for the whole API."""

from typing import Self

from hookledger import views
from hookledger.client.access import AccessCalls
from hookledger.client.arguments import (
    CohortFields,
    EventOptions,
    Redrivable,
    ReminderOptions,
    SubscriberFields,
    TenantFields,
    Time,
)
from hookledger.client.connection import ApiError, Connection, HookledgerError, Unreachable, path_of
from hookledger.client.event_types import EventTypeCalls
from hookledger.client.reminders import ReminderCalls
from hookledger.client.runs import RunCalls
from hookledger.client.subscribers import SubscriberCalls
from hookledger.client.tenants import TenantCalls

__all__ = [
    "ApiError",
    "Client",
    "CohortFields",
    "EventOptions",
    "HookledgerError",
    "Redrivable",
    "ReminderOptions",
    "SubscriberFields",
    "TenantFields",
    "Time",
    "Unreachable",
]


class Client(SubscriberCalls, RunCalls, ReminderCalls, EventTypeCalls, TenantCalls, AccessCalls):
    """`url` and `api_key` default to HOOKLEDGER_URL and HOOKLEDGER_API_KEY. Threads may share one client."""

    def __init__(
        self, url: str | None = None, api_key: str | None = None, *, timeout: float = 65, retries: int = 4
    ) -> None:
        self._api = Connection(url, api_key, timeout=timeout, retries=retries)

    def close(self) -> None:
        self._api.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def status(self) -> views.Status:
        return self._api.call(views.Status, "GET", path_of("status"))

    def pause(self) -> views.Status:
        return self._api.call(views.Status, "POST", path_of("pause"))

    def resume(self) -> views.Status:
        return self._api.call(views.Status, "POST", path_of("resume"))
