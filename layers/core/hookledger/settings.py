"""The settings: the same environment variables in Lambda and in `hookledger dev`.

They do without pydantic, which the tick and the worker would otherwise import for nothing else.
"""

import math
import re
from collections.abc import Callable, Mapping
from ipaddress import ip_network
from typing import Annotated, Any, Literal, Self, get_args, get_type_hints

import msgspec
from msgspec import Meta, Struct

from hookledger.model import limits
from hookledger.model.addresses import Network
from hookledger.model.times import DAY, SECOND
from hookledger.model.work import WakePolicy

PREFIX = "HOOKLEDGER_"
_RETRY_SCHEDULE = (5, 300, 1800, 7200, 18000, 36000, 50400, 72000, 86400)
_ORIGIN = re.compile(
    r"https?://(\*\.(?=[^.]+\.))?[a-z0-9-]+(\.[a-z0-9-]+)*(:[0-9]{1,5})?/?", re.ASCII | re.IGNORECASE
)


class SettingsError(ValueError):
    pass


def _origin(text: str) -> str:
    """It goes into a header, so nothing but an origin may pass."""
    if not _ORIGIN.fullmatch(text):
        raise ValueError(
            "must be origins with no path, such as https://app.example.com or https://*.example.com"
        )
    return text.rstrip("/")


def _number(value: Any) -> float:
    """As Python reads one, which allows more than JSON does, such as `.5`."""
    try:
        number = float(value)
    except (TypeError, ValueError):
        raise ValueError("must be a number") from None
    if not math.isfinite(number):
        raise ValueError("must be a finite number")
    return number


_LISTS: dict[str, Callable[[Any], Any]] = {
    "retry_schedule": _number,
    "allowed_networks": ip_network,
    "portal_origins": _origin,
}


def _checked(field: str, kind: Any, value: Any) -> Any:
    if read := _LISTS.get(field):
        parts = filter(None, map(str.strip, value.split(","))) if isinstance(value, str) else value
        value = tuple(map(read, parts))
    elif field not in ("queue", "export_bucket"):
        value = _number(value)
    elif field == "queue" and value not in get_args(kind):
        raise ValueError(f"must be {' or '.join(get_args(kind))}")
    return value if field == "allowed_networks" else msgspec.convert(value, kind, strict=False)


class Settings(Struct, frozen=True, kw_only=True):
    """Each value may also be given as the text of its variable."""

    # A worker may hold a connection for each recipient, and Lambda gives it 1,024 descriptors.
    chunk_size: Annotated[int, Meta(ge=1, le=500)] = 500
    lanes: Annotated[int, Meta(ge=1, le=256)] = 8
    retry_schedule: Annotated[tuple[Annotated[float, Meta(ge=0)], ...], Meta(max_length=50)] = _RETRY_SCHEDULE
    attempt_timeout_seconds: Annotated[float, Meta(gt=0)] = 15
    worker_timeout_seconds: Annotated[float, Meta(le=300)] = 60
    grace_seconds: Annotated[float, Meta(gt=0, le=3600)] = 60
    horizon_seconds: Annotated[int, Meta(ge=1, le=limits.QUEUE_DELAY_SECONDS)] = 3600
    retention_days: Annotated[int, Meta(ge=1, le=3650)] = 90
    audit_retention_days: Annotated[int, Meta(ge=1, le=3650)] = 365
    allowed_networks: tuple[Network, ...] = ()
    portal_origins: tuple[str, ...] = ()
    in_flight: Annotated[int, Meta(ge=1, le=500)] = 256
    in_flight_per_host: Annotated[int, Meta(ge=1, le=500)] = 64
    queue: Literal["infrai", "sqs"] = "infrai"
    infrai_timeout_seconds: Annotated[float, Meta(gt=0, le=5)] = 0.3
    export_bucket: str = ""
    tick_seconds: Annotated[float, Meta(gt=0)] = 60
    api_timeout_seconds: Annotated[float, Meta(ge=0)] = 0  # the template gives it. The local stack has none.

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> Self:
        names = {field: PREFIX + field.upper() for field in cls.__struct_fields__}
        given: dict[str, Any] = {field: environment[n] for field, n in names.items() if n in environment}
        return cls(**given)

    def __post_init__(self) -> None:
        faults = []
        for field, kind in get_type_hints(Settings, include_extras=True).items():
            try:
                msgspec.structs.force_setattr(self, field, _checked(field, kind, getattr(self, field)))
            except (ValueError, msgspec.ValidationError) as error:
                faults.append(f"{PREFIX}{field.upper()}: {error}")
        if faults:
            raise SettingsError("; ".join(faults))
        if self.worker_timeout_seconds < 2 * self.attempt_timeout_seconds:
            raise SettingsError(
                f"{PREFIX}WORKER_TIMEOUT_SECONDS must be at least twice {PREFIX}ATTEMPT_TIMEOUT_SECONDS"
            )
        if sum(self.retry_schedule_ms) >= self.retention_ms:
            raise SettingsError(f"{PREFIX}RETRY_SCHEDULE must add up to less than {PREFIX}RETENTION_DAYS")

    @property
    def retry_schedule_ms(self) -> list[int]:
        return [round(wait * SECOND) for wait in self.retry_schedule]

    @property
    def attempt_timeout_ms(self) -> int:
        return round(self.attempt_timeout_seconds * SECOND)

    @property
    def worker_timeout_ms(self) -> int:
        return round(self.worker_timeout_seconds * SECOND)

    @property
    def lease_ms(self) -> int:
        """Outlasts the invocation's hard timeout."""
        return self.worker_timeout_ms * 5 // 4

    @property
    def outwait_ms(self) -> int:
        """After this long, every request and worker that had begun has ended."""
        return max(self.lease_ms, round(self.api_timeout_seconds * SECOND) * 5 // 4)

    @property
    def reserve_ms(self) -> int:
        """The end of an invocation, kept free for the last records, the commit and the publish."""
        return self.worker_timeout_ms // 6

    @property
    def retention_ms(self) -> int:
        return self.retention_days * DAY

    @property
    def audit_retention_ms(self) -> int:
        return self.audit_retention_days * DAY

    @property
    def wake_policy(self) -> WakePolicy:
        return WakePolicy(self.horizon_seconds * SECOND, round(self.grace_seconds * SECOND))
