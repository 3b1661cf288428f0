"""What an attempt sends: its body, its headers and its signatures. Every kind of destination gets these."""

from collections.abc import Callable, Sequence

from hookledger.engine.context import Context
from hookledger.engine.sending.mailing import AnyMailing, Recipient
from hookledger.model import tracing
from hookledger.model.attempt import Attempt, Request
from hookledger.model.signing import signed_headers
from hookledger.model.subscriber import Subscriber


def next_attempt(ctx: Context, recipient: Recipient, subscriber: Subscriber) -> Attempt:
    mailing = recipient.mailing
    mode = "shadow" if mailing.shadow else mailing.policy.guarantee
    tenant = subscriber.tenant if mailing.is_broadcast else None
    return Attempt(recipient.id, ctx.now(), mode, before=recipient.delivery, tenant=tenant)


def request_for(
    ctx: Context, ticket: int, mailing: AnyMailing, subscriber: Subscriber, attempt: Attempt
) -> Request:
    now = ctx.now()
    is_for_tenant = subscriber.tenant is not None
    if attempt.mode == "shadow":
        return Request(ticket, subscriber.url, {}, None, is_for_tenant=is_for_tenant, subscriber=subscriber)
    webhook_id = mailing.ref.webhook_id(subscriber.id)
    body = mailing.data if subscriber.body == "data" else mailing.body
    headers = headers_for(subscriber, webhook_id, body, ctx.signing_keys, now=now, signed_at=now)
    if mailing.traceparent and not is_for_tenant:  # a customer is no part of the publisher's traces
        headers = _traced(headers, subscriber, mailing.traceparent)
    if mailing.is_test_event:
        headers["webhook-test"] = "true"  # the data alone has no place for the envelope's mark
    at_most_once = attempt.mode == "at_most_once"
    return Request(
        ticket,
        subscriber.url,
        headers,
        body,
        at_most_once,
        is_for_tenant,
        subscriber,
        at=now,
        envelope=mailing.body,
        round=attempt.round,
    )


def _traced(headers: dict[str, str], subscriber: Subscriber, traceparent: str) -> dict[str, str]:
    """It takes the place of a header of the subscriber's that has its name, but not of a signature."""
    if subscriber.legacy_signature and subscriber.legacy_signature.header.lower() == tracing.HEADER:
        return headers
    others = {name: value for name, value in headers.items() if name.lower() != tracing.HEADER}
    return others | {tracing.HEADER: traceparent}


def headers_for(
    subscriber: Subscriber,
    webhook_id: str,
    body: bytes,
    signing_keys: Callable[[], Sequence[str]],
    *,
    now: int,
    signed_at: int,
) -> dict[str, str]:
    """`now` decides which secrets sign, and `signed_at` is the time that the signatures state."""
    secrets = subscriber.signing_secrets(now)
    headers = subscriber.headers | signed_headers(secrets, webhook_id, signed_at, body)
    if subscriber.asymmetric_signature:
        from hookledger.model.asymmetric import signature

        signed = subscriber.endpoint_id, webhook_id, headers["webhook-timestamp"], body
        headers["webhook-signature"] += "".join(f" {signature(key, *signed)}" for key in signing_keys())
    if legacy := subscriber.legacy_signature:
        headers[legacy.header] = legacy.of(body, headers["webhook-timestamp"])
    return headers
