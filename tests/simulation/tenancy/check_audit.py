"""The audit log has every change and every read of a secret, even if its request died before it answered."""

import json
from collections import Counter

from tests.simulation.judging import instant, require

ACTIONS = {
    "PUT /v1/tenants/<id>": "put_tenant",
    "DELETE /v1/tenants/<id>": "erase_tenant",
    "POST /v1/tenants/<id>/portal-link": "create_portal_link",
    "PUT /v1/event-types/<name>": "put_event_type",
    "DELETE /v1/event-types/<name>": "delete_event_type",
    "POST /v1/keys": "create_key",
    "DELETE /v1/keys/<id>": "revoke_key",
    "POST /v1/subscribers": "create_subscriber",
    "POST /v1/subscribers/batch": "put_subscribers",
    "PUT /v1/subscribers/<id>": "put_subscriber",
    "DELETE /v1/subscribers/<id>": "delete_subscriber",
    "POST /v1/subscribers/<id>/follow": "follow",
    "POST /v1/subscribers/<id>/unfollow": "unfollow",
    "GET /v1/subscribers/<id>/secret": "get_secret",
    "POST /v1/subscribers/<id>/rotate-secret": "rotate_secret",
    "POST /v1/subscribers/<id>/redrive": "redrive_subscriber",
    "POST /v1/subscribers/<id>/test": "send_test_event",
    "POST /v1/runs/<id>/deliveries/<subscriber>/resend": "resend_delivery",
    "POST /v1/runs/<id>/redrive": "redrive_run",
    "POST /v1/runs/<id>/cancel": "cancel_run",
    "PUT /v1/runs/<id>/cohort": "widen_cohort",
    "DELETE /v1/runs/<id>/body": "erase_run_body",
    "POST /v1/reminders/<id>/redrive": "redrive_reminder",
}
ERASING_ACTIONS = {
    "DELETE /v1/subscribers/<id>": "erase_subscriber",
    "DELETE /v1/reminders/<id>": "erase_reminder",
}
CHANGES = {"tenant", "subscriber", "api-key", "follows", "run", "reminder", "event-types"}  # kinds of item


def check_audit(scenario):
    reached, entries = Counter(), scenario.world.listed("/v1/audit", limit=500)
    for entry in entries:
        entry["at"] = instant(entry["at"])
    # The first to end comes first, so that a slow request does not take the entry of a quick one.
    for exchange in sorted(scenario.exchanges, key=lambda one: one.ended):
        action = (ERASING_ACTIONS if exchange.query.get("erase") else ACTIONS).get(exchange.route)
        is_acknowledged = exchange.status is not None and exchange.status < 300
        changed_unanswered = exchange.status in (None, 429, 503) and exchange.written & CHANGES
        if action and (is_acknowledged or changed_unanswered):
            for target in _targets(exchange):
                matching = [
                    one for one in entries if one["action"] == action and _tells_of(one, exchange, target)
                ]
                require(matching, "missing from the audit log", exchange)
                entries.remove(min(matching, key=lambda one: one["at"]))
            reached["audited, though never answered"] += not is_acknowledged
            reached["a secret read was audited"] += action == "get_secret"
    return reached


def _targets(exchange):
    """None for an id that hookledger chose, and that the caller was not told."""
    if exchange.target or exchange.status not in (200, 201):
        return [exchange.target]
    answer = json.loads(exchange.text)
    return [one["id"] for one in answer.get("items", [answer])]


def _tells_of(entry, exchange, target):
    """An entry gains a chosen id only when it is marked as done, and that write may fail."""
    key = exchange.key
    who = (key.id, key.tenant and key.tenant.id) if key else ("stack", None)
    lacks_chosen_id = exchange.target is None and (target is None or entry["outcome"] == "unknown")
    return (
        (entry["key"], entry["tenant"]) == who
        and exchange.began <= entry["at"] <= exchange.ended
        and (entry["target"] == target or lacks_chosen_id)
    )
