"""The quick set of seeds with test events, resends and links, and proof that their checks can fail."""

import pytest

from tests.kit.tenant_mutations import PORTAL_FAULTS
from tests.simulation.run import has_portal
from tests.simulation.test_simulation import is_caught, reached_by
from tests.simulation.test_tenancy import LEFT

SITUATIONS = [
    *(f"a test event: {outcome}" for outcome in ["accepted", "failed", "cancelled", "deleted"]),
    *(f"a copy: {outcome}" for outcome in ["accepted", "cancelled", "deleted"]),
    *(f"a test got {status}" for status in [403, 404, 422]),
    *(f"a resend got {status}" for status in [404, 409, 410]),
    *(f"another tenant's {kind} was refused" for kind in ["test", "resend"]),
    *(
        f"{which} link was refused"
        for which in ["a revoked", "an expired", "an erased tenant's", "a revoked key's"]
    ),
    *(f"if_pending got {status}" for status in [200, 409]),
    "a write with a link to operate got 202",
    "a write with a link to read got 403",
    "an Idempotency-Key was repeated",
    "addressed, though never answered",
    "a copy of a test event",
    "a tenant's copy of a broadcast",
    "erased: a reply to a copy",
    "erased: a link",
]
# What the checker must say of each.
COMPLAINTS = {
    "a test ignores its Idempotency-Key": "one Idempotency-Key made two deliveries",
    "a resend ignores its Idempotency-Key": "one Idempotency-Key made two deliveries",
    "a test is a repeat of one to the id's last owner": "taken for a repeat of another",
    "an addressee must follow the topic": "P1: not delivered",
    "a test event is not marked": "wrongly marked as a test",
    "a test event is retried": "a test event was retried",
    "a test event is owed": "a test event is outstanding",
    "any delivery is resent": "a copy of what was not accepted",
    "an id's last owner's delivery is resent": "a copy of what was not accepted",
    "a copy has a body of its own": "a copy has another body",
    "a copy is not noted for erasure": LEFT,
    "a tenant tests anyone": "a key reached what is not its own",
    "a resend is not audited": "missing from the audit log",
    "a link to read may write": "a key went beyond its role",
    "a link outlasts its maker": "a key still works",
    "a link never expires": "an expired link still works",
    "a tenant's links are left": LEFT,
    "a revocation brings an erased link back": LEFT,
    "if_pending cancels any run": "cancelled with nothing pending",
}


def test_no_seed_with_the_portal_breaks_a_promise_and_every_situation_is_reached():
    reached = reached_by(filter(has_portal, range(1800)))
    assert [name for name in SITUATIONS if not reached[name]] == []


@pytest.mark.parametrize("mutation", PORTAL_FAULTS)
def test_the_right_check_catches_a_broken_test_event_copy_or_link(mutation):
    assert is_caught(mutation, COMPLAINTS[mutation], filter(has_portal, range(5000)))
