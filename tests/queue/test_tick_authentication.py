"""Who gets in at /tick and /push, and that the refused touch nothing."""

import base64
import json

import pytest
from standardwebhooks import Webhook

from hookledger.handlers import tick
from hookledger.model.message import Message, pack
from hookledger.model.times import MINUTE, SECOND, to_datetime
from tests.kit.world import Context

HINT = Message("chunk", ("0123.0000001",))


def signed(world, body=b"{}", trigger="t-1", age_ms=0, secret="tick"):
    at = world.now() - age_ms
    signature = Webhook(world.secrets.keys(secret)[0]).sign(trigger, to_datetime(at), body)
    return {"webhook-id": trigger, "webhook-timestamp": str(at // SECOND), "webhook-signature": signature}


def sealed(world):
    return pack(HINT, world.secrets.keys("message")[0])


WRAPPINGS = [
    lambda p: p,
    lambda p: {"payload": p, "id": 7},
    lambda p: {"payload": json.dumps(p)},
    lambda p: {"token": "Infrai's own", "hookledger": "x", "data": {"message": {"body": p}}},
    lambda p: {"messages": [{"id": 1, "body": json.dumps({"payload": p})}]},
    lambda p: [{"payload": p, "raw": json.dumps(p)}],
    lambda p: json.dumps(p),
]

FORGED_TICKS = {
    "nothing": lambda w: (b"", {}),
    "backstop in the body": lambda w: ({"source": "hookledger.backstop"}, {}),
    "wrong token": lambda w: ({"token": "x"}, {}),
    "empty token": lambda w: ({"token": ""}, {}),
    "token of a wrong type": lambda w: ({"token": [w.secrets.keys("cron")[0]]}, {}),
    "token cut short": lambda w: ({"token": w.secrets.keys("cron")[0][:-1]}, {}),
    "the key for signed ticks": lambda w: ({"token": w.secrets.keys("tick")[0]}, {}),
    "lone surrogate": lambda w: (b'{"token": "\\ud800"}', {}),
    "not UTF-8": lambda w: (b'{"token": "\xff"}', {}),
    "deep": lambda w: (b'{"token":' + b"[" * 100_000, {}),
    "stale": lambda w: (b"{}", signed(w, age_ms=301 * SECOND)),
    "from the future": lambda w: (b"{}", signed(w, age_ms=-301 * SECOND)),
    "other body": lambda w: (b"{ }", signed(w)),
    "other id": lambda w: (b"{}", signed(w) | {"webhook-id": "t-2"}),
    "other secret": lambda w: (b"{}", signed(w, secret="cron")),
    "signature cut short": lambda w: (b"{}", signed(w) | {"webhook-signature": "v1,"}),
    "signature not ASCII": lambda w: (b"{}", signed(w) | {"webhook-signature": "é"}),
    "timestamp not a number": lambda w: (b"{}", signed(w) | {"webhook-timestamp": "1e9"}),
}


def test_a_signed_tick_scans_once_however_often_it_is_replayed(world):
    headers = signed(world)
    assert world.post_to_tick("/tick", b"{}", headers).ok()["repeat"] is False
    world.sleep(4 * MINUTE)
    world.requests.clear()
    assert world.post_to_tick("/tick", b"{}", headers).ok()["repeat"] is True
    assert [operation for operation, _ in world.requests] == ["put_item"]
    assert world.post_to_tick("/tick", b"{}", signed(world, trigger="t-2")).ok()["repeat"] is False


@pytest.mark.parametrize("wrap", WRAPPINGS)
def test_the_cron_token_causes_one_scan_in_each_half_minute(world, wrap):
    repeats = []
    for _ in range(5):
        repeats.append(
            world.post_to_tick("/tick", wrap({"token": world.secrets.keys("cron")[0]})).ok()["repeat"]
        )
        world.sleep(14 * SECOND)
    assert repeats == [False, True, True, False, True]


def test_the_cron_token_works_beside_a_signature_that_is_not_ours(world):
    body = json.dumps({"token": world.secrets.keys("cron")[0]}).encode()
    assert world.post_to_tick("/tick", body, signed(world, body, secret="infrai")).status == 200


def test_the_backstop_ticks_and_status_tells_the_sources_apart(world):
    world.backstop()
    ticks = world.api("GET", "/v1/status").ok()["last_ticks"]
    assert ticks == {"backstop": "2030-03-17T17:47:00Z", "infrai": None, "signed": None}


@pytest.mark.parametrize("forge", FORGED_TICKS.values(), ids=FORGED_TICKS)
def test_a_forged_tick_is_refused_and_touches_nothing(world, forge):
    assert world.post_to_tick("/tick", *forge(world)).status == 401
    assert (world.requests, world.invoked) == ([], [])


@pytest.mark.parametrize("wrap", WRAPPINGS)
@pytest.mark.parametrize("headers", [{}, {"content-type": "application/json"}], ids=["base64", "plain"])
def test_a_push_goes_to_the_worker_without_touching_the_ledger(world, wrap, headers):
    assert world.post_to_tick("/push", wrap(sealed(world)), headers).status == 200
    assert (world.invoked, world.requests) == ([HINT], [])


def test_a_push_of_several_messages_starts_a_worker_for_each_that_is_ours(world):
    hints = [Message("chunk", (f"0123.{number:07d}",)) for number in range(150)]
    body = [pack(HINT, "another key"), *(pack(hint, world.secrets.keys("message")[0]) for hint in hints)]
    assert (world.post_to_tick("/push", {"messages": body}).status, world.invoked) == (200, hints[:100])


@pytest.mark.parametrize("path", ["/push", "/tick"])
def test_a_refused_bodys_key_names_are_logged_and_none_of_its_values(world, caplog, path):
    body = {"data": {"messages": [{"id": "VALUE", "body": json.dumps({"token": "VALUE"})}]}, "x" * 999: 1}
    assert world.post_to_tick(path, body).status == 401
    (record,) = caplog.records
    assert {"data", "data.messages[].id", "data.messages[].body.token", "x" * 40} <= set(record.body_keys)
    assert "VALUE" not in repr(vars(record))


def test_no_changed_or_truncated_push_gets_through(world):
    good = json.dumps(sealed(world), separators=(",", ":")).encode()
    forged = [good[:end] for end in range(len(good))]
    forged += [good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :] for at in range(len(good))]
    forged += [base64.b64encode(good), b"[]", b"null", pack(HINT, "other"), sealed(world) | {"seal": None}]
    assert {world.post_to_tick("/push", body).status for body in forged} == {401}
    assert (world.invoked, world.requests) == ([], [])


def test_the_tick_function_refuses_what_is_not_for_it(world):
    assert world.post_to_tick("/other", {}).status == 404
    assert world.post_to_tick("/tick", {}, method="GET").status == 405
    assert world.post_to_tick("/push", b" " * 600_000).status == 413
    event = {"rawPath": "/push", "body": "%%", "isBase64Encoded": True}
    assert tick.handle(world.services, world, event, Context())["statusCode"] == 400
