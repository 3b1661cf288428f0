"""One request that was sent to a subscriber."""

import json
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Webhook:
    subscriber: str
    url: str
    at: datetime  # on the fixture's clock
    headers: dict[str, str] = field(repr=False)  # names in lower case
    body: bytes
    status: int | None = None  # None if the receiver did not respond, or is yet to
    failure: str | None = None  # why it did not respond

    @property
    def id(self) -> str:
        """The same for every attempt of one delivery."""
        return self.headers["webhook-id"]

    @property
    def json(self) -> Any:
        return json.loads(self.body)

    @property
    def accepted(self) -> bool:
        return self.status is not None and 200 <= self.status < 300
