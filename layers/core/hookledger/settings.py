"""The settings: the same environment variables in Lambda and in `hookledger dev`."""

import re
from collections.abc import Mapping
from ipaddress import ip_network
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)

from hookledger.model import limits
from hookledger.model.addresses import Network
from hookledger.model.times import DAY, SECOND
from hookledger.model.work import WakePolicy

PREFIX = "HOOKLEDGER_"
_ORIGIN = re.compile(
    r"https?://(\*\.(?=[^.]+\.))?[a-z0-9-]+(\.[a-z0-9-]+)*(:[0-9]{1,5})?/?", re.ASCII | re.IGNORECASE
)


class SettingsError(Exception):
    pass


def _origin(text: str) -> str:
    """It goes into a header, so nothing but an origin may pass."""
    if not _ORIGIN.fullmatch(text):
        raise ValueError(
            "must be origins with no path, such as https://app.example.com or https://*.example.com"
        )
    return text.rstrip("/")


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    # A worker may hold a connection for each recipient, and Lambda gives it 1,024 descriptors.
    chunk_size: int = Field(500, ge=1, le=500)
    lanes: int = Field(8, ge=1, le=256)
    retry_schedule: tuple[Annotated[float, Field(ge=0)], ...] = Field(
        (5, 300, 1800, 7200, 18000, 36000, 50400, 72000, 86400), max_length=50
    )
    attempt_timeout_seconds: float = Field(15, gt=0)
    worker_timeout_seconds: float = Field(60, le=300)
    grace_seconds: float = Field(60, gt=0, le=3600)
    horizon_seconds: int = Field(3600, ge=1, le=limits.QUEUE_DELAY_SECONDS)
    retention_days: int = Field(90, ge=1, le=3650)
    audit_retention_days: int = Field(365, ge=1, le=3650)
    allowed_networks: tuple[Network, ...] = ()
    portal_origins: tuple[Annotated[str, AfterValidator(_origin)], ...] = ()
    in_flight: int = Field(256, ge=1, le=500)
    in_flight_per_host: int = Field(64, ge=1, le=500)
    queue: Literal["infrai", "sqs"] = "infrai"
    infrai_timeout_seconds: float = Field(0.3, gt=0, le=5)
    tick_seconds: float = Field(60, gt=0)
    api_timeout_seconds: float = Field(0, ge=0)  # the template gives it. The local stack has none.

    @classmethod
    def from_environment(cls, environment: Mapping[str, str]) -> Self:
        names = {field: PREFIX + field.upper() for field in cls.model_fields}
        try:
            return cls.model_validate({f: environment[n] for f, n in names.items() if n in environment})
        except ValidationError as error:
            faults = (
                (f"{names[str(e['loc'][0])]}: " if e["loc"] else "") + e["msg"].removeprefix("Value error, ")
                for e in error.errors()
            )
            raise SettingsError("; ".join(faults)) from None

    @field_validator("retry_schedule", "allowed_networks", "portal_origins", mode="before")
    @classmethod
    def _split(cls, value: Any, info: Any) -> Any:
        if not isinstance(value, str):
            return value
        parts = [part.strip() for part in value.split(",") if part.strip()]
        return [ip_network(part) for part in parts] if info.field_name == "allowed_networks" else parts

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.worker_timeout_seconds < 2 * self.attempt_timeout_seconds:
            raise ValueError(
                f"{PREFIX}WORKER_TIMEOUT_SECONDS must be at least twice {PREFIX}ATTEMPT_TIMEOUT_SECONDS"
            )
        if sum(self.retry_schedule_ms) >= self.retention_ms:
            raise ValueError(f"{PREFIX}RETRY_SCHEDULE must add up to less than {PREFIX}RETENTION_DAYS")
        return self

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
