"""Every kind of delivery has the subscriber's own body, and both signatures are of those bytes."""

import hmac
import json

import pytest
from standardwebhooks import Webhook

from hookledger.model import identity
from hookledger.model.times import HOUR, MINUTE, SECOND, to_datetime
from tests.kit.calls import put, redrive, resend, send_test
from tests.kit.world import names

SECRET = "whsec_" + "A" * 32
LEGACY = {"header": "X-Old", "scheme": "timestamped", "secret": "an old secret"}
OLD = {"body": "data", "legacy_signature": LEGACY, "secret": SECRET}
DATA = b'{ "data": {"total":  9.90, "big": 1e400},\n "test": "\\u00e9\xc3\xa9"}'


def publish(world, data=DATA, version=1):
    start = b'{"topic": "shipments", "key": "k,\\"data\\":", "type": "t", "version": %d, "data": ' % version
    return world.api("POST", "/v1/events", start + data + b" }").ok()["id"]


def verified(post, legacy_secret=LEGACY["secret"]):
    timestamp = post.headers["webhook-timestamp"]
    mac = hmac.new(legacy_secret.encode(), f"{timestamp}.".encode() + post.raw, "sha256").hexdigest()
    assert post.headers["X-Old"] == f"t={timestamp},v1={mac}"
    at = to_datetime(int(timestamp) * SECOND)
    assert post.headers["webhook-signature"] == Webhook(SECRET).sign(post.webhook_id, at, post.raw.decode())
    return post.raw


@pytest.mark.parametrize("data", [DATA, b"null", b'""', b"0", b"[ ]", b"false"])
def test_the_data_goes_byte_for_byte_and_the_api_shows_both_bodies(world, data):
    world.subscribe("a", **OLD)
    world.subscribe("b")
    run = publish(world, data)
    world.drain()
    (old,), (usual,) = world.receivers.to("a"), world.receivers.to("b")
    assert verified(old) == data
    assert set(usual.headers) == {"webhook-id", "webhook-timestamp", "webhook-signature"}
    assert set(old.headers) == {*usual.headers, "X-Old"}
    shown = world.api("GET", f"/v1/runs/{run}/body").ok()
    assert shown == {"body": usual.raw.decode(), "data_body": data.decode()}


def test_either_setting_works_without_the_other(world):
    world.subscribe("a", secret=SECRET, legacy_signature=LEGACY)
    world.subscribe("b", body="data")
    publish(world)
    world.drain()
    (signed,), (bare,) = world.receivers.to("a"), world.receivers.to("b")
    assert json.loads(verified(signed))["version"] == 1
    assert (bare.raw, "X-Old" in bare.headers) == (DATA, False)


def test_a_wide_run_cuts_the_body_once_for_each_chunk_that_needs_it(make_world, monkeypatch):
    world, ids, cuts, cut = make_world(chunk_size=20), names(60), [], identity.data_of
    monkeypatch.setattr(identity, "data_of", lambda body: cuts.append(body) or cut(body))
    world.subscribe(*ids[:30], **OLD)
    world.subscribe(*ids[30:])
    run = publish(world)
    world.drain()
    assert world.tally(run) == ("finished", {"accepted": 60})
    assert [verified(post) for post in world.receivers.posts if post.subscriber in ids[:30]] == [DATA] * 30
    assert {post.body["version"] for post in world.receivers.posts if post.subscriber in ids[30:]} == {1}
    assert len(cuts) == 2


def test_retries_redrives_and_copies_are_each_signed_at_their_own_time(make_world):
    world = make_world(retry_schedule=[60])
    world.subscribe("a", **OLD)
    world.receivers.script("a", 500, 500, 200)
    run = publish(world)
    world.advance(HOUR)
    redrive(world, run)
    world.advance(MINUTE)
    resend(world, run).ok()
    world.drain()
    *attempts, copy = posts = world.receivers.posts
    assert list(map(verified, posts)) == [DATA] * 4
    assert len({post.headers["X-Old"] for post in posts}) == 4
    assert len({post.webhook_id for post in attempts} - {copy.webhook_id}) == 1


def test_reminders_that_share_a_worker_each_have_their_own_data(world):
    world.subscribe("a", **OLD)
    for number in range(3):
        world.remind(f"r{number}", MINUTE, data={"n": number})
    world.advance(HOUR)
    assert sorted(map(verified, world.receivers.posts)) == [b'{"n": %d}' % number for number in range(3)]
    assert world.reminder("r1")["data_body"] == '{"n": 1}'


def test_a_notice_is_its_data_alone(world):
    world.subscribe("ops", topics=["hookledger"], **OLD)
    world.subscribe("b")
    world.receivers.script("b", 410)
    publish(world)
    world.advance(HOUR)
    notices = [json.loads(verified(post)) for post in world.receivers.to("ops")]
    assert ("b", "gone") in [(one.get("subscriber"), one.get("reason")) for one in notices]


def test_a_header_marks_a_test_event_and_its_copy_and_nothing_else(world):
    world.subscribe("a", **OLD)
    world.api("PUT", "/v1/event-types/t", b'{"description": "", "example": ' + DATA + b"}").ok()
    test = send_test(world, type="t").ok()["id"]
    world.drain()
    resend(world, test).ok()
    world.drain()
    publish(world)
    world.drain()
    assert list(map(verified, world.receivers.posts)) == [DATA] * 3
    assert [post.headers.get("webhook-test") for post in world.receivers.posts] == ["true", "true", None]


def test_a_retry_has_the_settings_of_its_own_time_and_the_same_id(world):
    world.subscribe("a", secret=SECRET, legacy_signature=LEGACY | {"secret": "mistyped"})
    world.receivers.script("a", 401, 200)
    publish(world)
    world.drain()
    put(world, {"body": "data", "legacy_signature": LEGACY}).ok()
    world.advance(HOUR)
    first, second = world.receivers.posts
    assert json.loads(verified(first, "mistyped"))["version"] == 1
    assert (verified(second), second.webhook_id) == (DATA, first.webhook_id)


def test_an_erased_body_is_not_sent_and_a_shadow_run_sends_nothing(world):
    world.subscribe("a", **OLD)
    erased, shadow = publish(world), world.send(shadow=True)
    world.api("DELETE", f"/v1/runs/{erased}/body").ok()
    world.advance(HOUR)
    assert world.receivers.posts == []
    assert [world.outcomes(run)["a"][1] for run in (erased, shadow)] == ["cancelled", "shadow"]
