"""How a POST proves who sends it, beside its signature and its headers."""

import base64
from typing import Literal
from urllib.parse import quote_plus

from msgspec import Struct


class OAuth2(Struct, frozen=True, omit_defaults=True):
    """The client credentials grant. It has either `client_secret` or `private_key`."""

    token_url: str
    client_id: str
    client_secret: str | None = None
    private_key: str | None = None
    scope: str | None = None
    audience: str | None = None
    key_id: str | None = None
    method: Literal["basic", "post"] = "basic"

    @property
    def basic(self) -> str:
        """RFC 6749, 2.3.1: each part is form-encoded first."""
        pair = f"{quote_plus(self.client_id)}:{quote_plus(self.client_secret or '')}"
        return base64.b64encode(pair.encode()).decode()


class Tls(Struct, frozen=True, omit_defaults=True):
    """Each is PEM."""

    certificate: str | None = None
    private_key: str | None = None
    ca: str | None = None
    expires_at: int | None = None  # of the certificate, or of an intermediate one if that is sooner


class Token(Struct, frozen=True, omit_defaults=True):
    """An access token. It is kept on its subscriber, so that every worker sends the same one."""

    value: str
    renew_at: int
    leeway_ms: int = 0  # for which it may still be sent after that
    serial: int = 0  # one more than that of the token which it replaces
    kept_until: int = 0  # a new token did not mend a 401, so until then no 401 drops it

    def is_newer_than(self, other: "Token | None") -> bool:
        return other is None or (self.serial, self.kept_until) > (other.serial, other.kept_until)
