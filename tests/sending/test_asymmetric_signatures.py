"""`v2a` signatures, as the official verifier sees them, and what happens when their key cannot be read."""

import pytest
import time_machine
from standardwebhooks import Webhook, WebhookAsymmetric, WebhookVerificationError

from hookledger.adapters.aws import Keyring
from hookledger.model.errors import Unavailable
from hookledger.model.times import DAY, HOUR, MINUTE, SECOND
from tests.kit.tenants import table_text


def listed(world):
    return [one["public_key"] for one in world.api("GET", "/v1/signing-keys").ok()["items"]]


def subscriber(world, name):
    return world.api("GET", f"/v1/subscribers/{name}").ok()


def verifies(verifier, post):
    with time_machine.travel(post.at / SECOND):
        try:
            verifier.verify(post.raw, post.headers)
        except WebhookVerificationError:
            return False
    return True


def versions(post):
    return [one.partition(",")[0] for one in post.headers["webhook-signature"].split(" ")]


def on_reading_the_key(world, monkeypatch, action):
    keys = world.secrets.keys

    def reading(name, **options):
        if name == "signing":
            action()
        return keys(name, **options)

    monkeypatch.setattr(world.secrets, "keys", reading)


@pytest.mark.parametrize("body", ["envelope", "data"])
def test_a_webhook_verifies_by_either_signature_and_only_at_its_own_endpoint(world, body):
    secrets = world.subscribe("a", "b", asymmetric_signature=True, body=body)
    world.send(data={"city": "Zürich 🚚"})
    world.remind("r", 0)
    world.drain()
    own, other = (WebhookAsymmetric(subscriber(world, one)["endpoint_id"], listed(world)) for one in "ab")
    assert world.posts() == {"a": 2, "b": 1}
    for post in world.receivers.to("a"):
        assert versions(post) == ["v1", "v2a"]
        assert [verifies(one, post) for one in (Webhook(secrets["a"]), own, other)] == [True, True, False]
    assert world.secrets.keys("signing")[0] not in table_text(world)


def test_an_endpoint_id_outlasts_a_move_and_is_not_inherited_with_the_subscribers_id(world):
    world.subscribe("a", asymmetric_signature=True)
    first = subscriber(world, "a")["endpoint_id"]
    assert world.api("PUT", "/v1/subscribers/a", {"url": "https://new.test/a"}).ok()["endpoint_id"] == first
    assert world.api("DELETE", "/v1/subscribers/a").status < 300
    world.subscribe("a", asymmetric_signature=True)
    assert subscriber(world, "a")["endpoint_id"] not in (first, None)


def test_neither_a_plain_webhook_nor_a_shadow_run_reads_the_key(world, monkeypatch):
    on_reading_the_key(world, monkeypatch, lambda: pytest.fail("the key was read"))
    world.subscribe("plain")
    world.send()
    world.drain()
    world.subscribe("a", asymmetric_signature=True)
    shadow = world.send(version=2, shadow=True)
    world.drain()
    assert [versions(post) for post in world.receivers.posts] == [["v1"]]
    assert world.outcomes(shadow)["a"] == ("skipped", "shadow")


def test_both_keys_sign_and_are_listed_until_the_overlap_ends(world):
    world.subscribe("a", asymmetric_signature=True)
    (old,) = listed(world)
    world.secrets.rings["signing"] = Keyring("new", world.secrets.keys("signing")[0], world.time + DAY)
    new, still_listed = listed(world)
    for version in (1, 2):
        world.send(version=version)
        world.advance(DAY)
    assert (still_listed, listed(world)) == (old, [new])
    verifiers = [WebhookAsymmetric(subscriber(world, "a")["endpoint_id"], [key]) for key in (old, new)]
    verdicts = [[verifies(one, post) for one in verifiers] for post in world.receivers.posts]
    assert verdicts == [[True, True], [False, True]]


@pytest.mark.parametrize("fault", ["no answer", "no value"])
@pytest.mark.parametrize("guarantee", ["at_least_once", "at_most_once"])
@pytest.mark.parametrize("pacing", [{}, {"ordered": True}, {"rate_limit": 5}], ids=str)
def test_without_the_key_its_webhooks_wait_and_others_are_sent(make_world, fault, guarantee, pacing):
    world = make_world(retry_schedule=[])
    world.subscribe("a", asymmetric_signature=True, **pacing)
    world.subscribe("plain", **pacing)

    def hang():
        world.sleep(5 * SECOND)
        raise Unavailable("secrets", "no answer")

    with pytest.MonkeyPatch.context() as patch:
        if fault == "no answer":
            on_reading_the_key(world, patch, hang)
        else:
            patch.setitem(world.secrets.rings, "signing", Keyring())
        runs = [world.send(version=version, guarantee=guarantee) for version in (1, 2)]
        world.remind("r", 0)
        world.advance(5 * MINUTE)
        assert world.posts() == {"plain": 2}
        assert [world.outcomes(run)["a"][0] for run in runs] == ["pending"] * 2
        assert world.api("GET", "/v1/signing-keys").status == 503
        assert subscriber(world, "a")["health"] == "ok"
        assert 3 <= world.counts["Stalled"] <= 33  # enough for the alarm, and no busy loop

    world.advance(MINUTE)
    posts = world.receivers.to("a")
    verifier = WebhookAsymmetric(subscriber(world, "a")["endpoint_id"], listed(world))
    assert [verifies(verifier, post) for post in posts] == [True] * 3
    assert [world.deliveries(run)["a"]["attempts"] for run in runs] == [1, 1]
    if "ordered" in pacing:
        assert [post.body["version"] for post in posts if "version" in post.body] == [1, 2]


@pytest.mark.parametrize("pacing", [{}, {"ordered": True}], ids=str)
def test_a_webhook_that_waits_for_the_key_still_expires(world, pacing):
    world.subscribe("a", asymmetric_signature=True, **pacing)
    world.secrets.rings["signing"] = Keyring()
    run = world.send(expires_at=world.in_(2 * MINUTE))
    world.advance(HOUR)
    assert world.outcomes(run) == {"a": ("skipped", "expired")}


def test_a_subscriber_that_is_disabled_while_the_key_is_fetched_is_not_sent_to(world, monkeypatch):
    def slowly():
        world.api("POST", "/v1/subscribers/a/disable").ok()
        world.sleep(2 * SECOND)

    world.subscribe("a", asymmetric_signature=True)
    on_reading_the_key(world, monkeypatch, slowly)
    run = world.send()
    world.drain()
    assert (world.posts(), world.outcomes(run)) == ({}, {"a": ("skipped", "disabled")})


def test_a_poll_is_signed_and_is_refused_while_the_key_cannot_be_read(world):
    def poll():
        return world.api("POST", "/v1/subscribers/a/poll", {})

    fields = {"destination": {"type": "poll"}, "topics": ["shipments"], "asymmetric_signature": True}
    endpoint_id = world.api("PUT", "/v1/subscribers/a", fields).ok()["endpoint_id"]
    world.send()
    world.drain()
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(world.secrets.rings, "signing", Keyring())
        assert poll().status == 503
    (offer,) = poll().ok()["items"]
    with time_machine.travel(world.time / SECOND):
        assert (
            WebhookAsymmetric(endpoint_id, listed(world)).verify(offer["body"], offer["headers"])["version"]
            == 1
        )
