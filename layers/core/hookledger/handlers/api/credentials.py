"""A subscriber's `oauth2` and `tls`, as a request gives them."""

from hookledger import views
from hookledger.handlers.api.fields import Url
from hookledger.handlers.api.requests import Body
from hookledger.model.credentials import OAuth2, Tls


class OAuth2Body(Body):
    """The client credentials grant. It needs either `client_secret` or `private_key`."""

    token_url: Url
    client_id: str
    client_secret: str | None = None
    private_key: str | None = None
    scope: str | None = None
    audience: str | None = None
    key_id: str | None = None
    method: views.OAuth2Method = "basic"

    def stored(self) -> OAuth2:
        return OAuth2(**self.model_dump())


class TlsBody(Body):
    """A client certificate with its key, a private CA, or both."""

    certificate: str | None = None
    private_key: str | None = None
    ca: str | None = None

    def stored(self) -> Tls:
        return Tls(**self.model_dump())
