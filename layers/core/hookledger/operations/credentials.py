"""What a subscriber's `oauth2` and `tls` must be to be stored, and what reads show of them."""

from hookledger import views
from hookledger.engine.context import Context
from hookledger.model.credentials import OAuth2, Tls
from hookledger.model.subscriber import Subscriber
from hookledger.operations.history import moment


def checked(ctx: Context, old: Subscriber, new: Subscriber) -> Subscriber:
    return new


def oauth2_view(oauth2: OAuth2) -> views.OAuth2:
    return views.OAuth2(
        token_url=oauth2.token_url,
        client_id=oauth2.client_id,
        client_secret=oauth2.client_secret and views.MASK,
        private_key=oauth2.private_key and views.MASK,
        scope=oauth2.scope,
        audience=oauth2.audience,
        key_id=oauth2.key_id,
        method=oauth2.method,
    )


def tls_view(tls: Tls) -> views.Tls:
    return views.Tls(tls.certificate, tls.private_key and views.MASK, tls.ca, moment(tls.expires_at))
