"""The client, put together from its groups of methods."""

import copy
from typing import Self

from hookledger import views
from hookledger.client.aio.access import AccessCalls
from hookledger.client.aio.connection import Connection
from hookledger.client.aio.destinations import DestinationCalls
from hookledger.client.aio.event_types import EventTypeCalls
from hookledger.client.aio.jobs import JobCalls
from hookledger.client.aio.reminders import ReminderCalls
from hookledger.client.aio.runs import RunCalls
from hookledger.client.aio.statistics import StatisticsCalls
from hookledger.client.aio.subscribers import SubscriberCalls
from hookledger.client.aio.tenants import TenantCalls
from hookledger.client.encoding import path_of
from hookledger.client.transports import AsyncTransport


class AsyncClient(
    SubscriberCalls,
    DestinationCalls,
    RunCalls,
    JobCalls,
    ReminderCalls,
    EventTypeCalls,
    TenantCalls,
    StatisticsCalls,
    AccessCalls,
):
    """`url` and `api_key` default to HOOKLEDGER_URL and HOOKLEDGER_API_KEY.

    `timeout` is the seconds that a call may take, with all its tries. None means no deadline.
    """

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float | None = 10,
        retries: int = 4,
    ) -> None:
        self._api = Connection(AsyncTransport(url, api_key), timeout=timeout, retries=retries)

    def with_timeout(self, timeout: float | None) -> Self:
        """A client with another deadline. It shares this one's connections."""
        other = copy.copy(self)
        other._api = self._api.with_timeout(timeout)
        return other

    async def close(self) -> None:
        """Ends the connections that calls from here use. A later call makes a new one."""
        await self._api.transport.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def status(self) -> views.Status:
        return await self._api.call(views.Status, "GET", path_of("status"))

    async def pause(self) -> views.Status:
        return await self._api.call(views.Status, "POST", path_of("pause"))

    async def resume(self) -> views.Status:
        return await self._api.call(views.Status, "POST", path_of("resume"))
