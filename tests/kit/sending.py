"""The real sender, confined to loopback, with an authority of our own."""

from ipaddress import ip_network

import trustme

from hookledger.adapters.sender import HttpSender
from hookledger.model.addresses import Guard
from hookledger.model.attempt import Request

OWN = Guard((ip_network("127.0.0.0/8"),), allow_public=False)
CA = trustme.CA()


def send(*targets, guard=OWN, resolver=lambda _: ["127.0.0.1"], timeout_ms=10_000, headers=None, body=b"{}"):
    """One after another, in one session."""
    with HttpSender(guard, timeout_ms, resolver, CA.cert_pem.bytes()).session() as session:
        replies = []
        for ticket, url in enumerate(targets):
            session.start([Request(ticket, url, headers or {}, body)])
            replies += session.collect(1, 60_000)
    return replies if len(targets) > 1 else replies[0]


def url(listener, host="hooks.test", scheme="http"):
    return f"{scheme}://{host}:{listener.port}/in?key=QUERY"
