"""The role in a customer's AWS account through which its queue or bus is reached."""

from hookledger.engine.context import Context
from hookledger.model.subscriber import Subscriber


def checked(ctx: Context, old: Subscriber, new: Subscriber) -> Subscriber:
    return new
