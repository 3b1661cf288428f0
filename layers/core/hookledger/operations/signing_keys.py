"""The public keys that verify asymmetric signatures."""

from hookledger import views
from hookledger.engine.context import Context


def listed(ctx: Context) -> views.SigningKeys:
    """Not from the cache, so that a receiver which looks just after a rotation finds the new key."""
    from hookledger.model.asymmetric import public_key

    return views.SigningKeys([views.SigningKey(public_key(key)) for key in ctx.read_signing_keys(fresh=True)])
