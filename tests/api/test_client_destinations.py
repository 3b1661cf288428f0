"""Both clients with destinations and credentials, and with answers lost on the way."""

from pathlib import Path
from uuid import UUID

import pytest

from hookledger import HookledgerError, views
from hookledger.model.times import MINUTE

URL = "https://acme.test/in"


@pytest.fixture
def run(world, wire):
    """One event that waits for the subscriber till."""
    wire.client.put_subscriber("till", destination={"type": "poll"}, topics=["shipments"])
    run = world.send()
    world.drain()
    return run


def test_a_poll_whose_answer_is_lost_loses_nothing(world, wire, run):
    wire.faults += [429, "lose the answer"]
    assert wire.client.poll("till").items == []
    world.advance(MINUTE)
    (offer,) = wire.client.poll("till").items
    assert offer.webhook_id == wire.client.delivery(run, "till").webhook_id


def test_an_acknowledgement_whose_answer_is_lost_stands(wire, run):
    ids = [offer.webhook_id for offer in wire.client.poll("till", limit=1).items]
    wire.faults.append("lose the answer")
    assert wire.client.ack("till", iter(ids)) == views.Acknowledged([], ids)
    assert wire.client.delivery(run, "till").state == "accepted"
    assert wire.client.ack("till", []) == views.Acknowledged([], [])
    with pytest.raises(HookledgerError, match="webhook_ids must be a list, and this is one string"):
        wire.client.ack("till", ids[0])


def test_a_destination_that_was_read_can_be_given_again(wire, run):
    read = wire.client.subscriber("till").destination
    made = wire.client.create_subscriber(destination=read, topics=["t"])
    (result,) = wire.client.put_subscribers([{"id": 7, "destination": read, "topics": ["t"]}])
    assert (made.url, wire.client.subscriber(result.id).destination) == ("poll:", read)


def test_a_credential_takes_ids_from_models_and_none_removes_it(wire):
    oauth2 = {"token_url": URL, "client_id": UUID(int=7), "client_secret": "s"}
    made = wire.client.put_subscriber("a", url=URL, topics=["t"], oauth2=oauth2)
    assert (made.oauth2.client_id, made.oauth2.client_secret) == (str(UUID(int=7)), views.MASK)
    assert wire.client.put_subscriber("a", oauth2=None).oauth2 is None


@pytest.mark.parametrize(("value", "cause"), [(Path("secret.txt"), "is a path"), (b"secret", "is bytes")])
def test_a_file_is_not_stored_as_its_name_or_as_base64(wire, value, cause):
    with pytest.raises(HookledgerError, match=f"oauth2.client_secret {cause}"):
        wire.client.put_subscriber("a", oauth2={"token_url": URL, "client_id": "c", "client_secret": value})
    with pytest.raises(HookledgerError, match=rf"subscribers\[0\].tls.ca {cause}"):
        wire.client.put_subscribers([{"id": "a", "tls": {"ca": value}}])
    assert wire.requests == []
