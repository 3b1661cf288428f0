"""How a POST proves who sends it, beside its signature and its headers."""

from typing import Literal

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


class Tls(Struct, frozen=True, omit_defaults=True):
    """Each is PEM."""

    certificate: str | None = None
    private_key: str | None = None
    ca: str | None = None
    expires_at: int | None = None
