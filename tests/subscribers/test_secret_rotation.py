"""A previous secret signs until its overlap ends."""

import pytest
from standardwebhooks import Webhook

from hookledger.model.times import DAY, HOUR, SECOND, to_datetime
from tests.kit.calls import refusal


def rotate(world, overlap_ms, **body):
    body["overlap_seconds"] = overlap_ms // SECOND
    return world.api("POST", "/v1/subscribers/a/rotate-secret", body)


def signing(world, secrets):
    """Those of the secrets that sign a webhook sent now. It must have no other signature."""
    world.send(version=len(world.receivers.posts))
    world.drain()
    post = world.receivers.posts[-1]
    at = to_datetime(int(post.headers["webhook-timestamp"]) * SECOND)
    signatures = post.headers["webhook-signature"].split(" ")
    found = [
        one for one in secrets if Webhook(one).sign(post.webhook_id, at, post.raw.decode()) in signatures
    ]
    assert len(found) == len(signatures)
    return found


def test_both_secrets_sign_during_the_overlap_and_then_only_the_new(world):
    old = world.subscribe("a")["a"]
    body = {"overlap_seconds": 3600, "secret": "whsec_" + "B" * 32}
    new = [world.api("POST", "/v1/subscribers/a/rotate-secret", body).ok()["secret"] for _ in range(2)][1]

    def signers(version, *secrets):
        world.send(version=version)
        world.drain()
        post = world.receivers.posts[-1]
        signed = {Webhook(one).sign(post.webhook_id, to_datetime(post.at), post.raw): one for one in secrets}
        return [signed[signature] for signature in post.headers["webhook-signature"].split()]

    assert signers(1, old, new) == [new, old]
    world.advance(HOUR)
    assert signers(2, old, new) == [new]
    second = world.api("POST", "/v1/subscribers/a/rotate-secret").ok()
    assert second["previous_expires_at"][:19] == world.in_(DAY)[:19]
    leaked = world.api("POST", "/v1/subscribers/a/rotate-secret", {"overlap_seconds": 0}).ok()["secret"]
    assert signers(3, new, second["secret"], leaked) == [leaked]


def test_each_previous_secret_signs_until_its_own_overlap_ends(world):
    first = world.subscribe("a")["a"]
    second = rotate(world, 3 * HOUR).ok()["secret"]
    rotated = rotate(world, HOUR).ok()
    secrets = [first, second, rotated["secret"]]
    assert rotated["previous_expires_at"] == world.in_(3 * HOUR)
    assert signing(world, secrets) == secrets
    world.advance(HOUR)
    assert signing(world, secrets) == [first, rotated["secret"]]
    world.advance(2 * HOUR)
    assert signing(world, secrets) == [rotated["secret"]]


@pytest.mark.parametrize("keeps_the_secret", [False, True])
def test_an_overlap_of_0_ends_every_overlap(world, keeps_the_secret):
    secrets = [world.subscribe("a")["a"], *(rotate(world, DAY).ok()["secret"] for _ in range(2))]
    last = rotate(world, 0, secret=secrets[-1] if keeps_the_secret else None).ok()
    assert (signing(world, {*secrets, last["secret"]}), last["previous_expires_at"]) == (
        [last["secret"]],
        None,
    )


def test_a_rotation_past_the_limit_is_refused_and_pushes_out_no_secret(world):
    secrets = [world.subscribe("a")["a"], *(rotate(world, DAY).ok()["secret"] for _ in range(10))]
    assert refusal(rotate(world, DAY)) == (409, "overlap_seconds")
    rotate(world, DAY, secret=secrets[0]).ok()  # going back to one of them adds none
    assert signing(world, secrets) == secrets
    world.advance(DAY)
    rotate(world, DAY).ok()
