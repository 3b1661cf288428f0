"""What the stream tells of is what the ledger shows, however its batches are cut and repeated."""

from collections import Counter
from datetime import datetime

import pytest
from msgspec.structs import replace

from hookledger.ledger.appending import NewRecord
from hookledger.local import stream
from hookledger.model.memberships import Membership
from hookledger.model.tenant import id_of
from hookledger.model.times import DAY, HOUR, MINUTE, to_datetime
from tests.kit import dynamo
from tests.kit.calls import resend, send_test
from tests.kit.receivers import Answer
from tests.kit.tenants import erase, tenant
from tests.kit.world import names


def news(world, records=None):
    return world.ledger.stream.news(world.feed.records if records is None else records)


def told(world, size):
    """The attempts that stand once every batch of this size has been read."""
    records, standing = world.feed.records, {}
    for start in range(0, len(records), size):
        batch = news(world, records[start : start + size])
        standing |= {(one.id, one.record.at): one for one in batch.attempts}
        for one in batch.withdrawn:
            standing.pop((one.id, one.record.at), None)
    return list(standing.values())


def assert_agrees_with_logs(world, subscribers):
    logged = Counter(
        (one, datetime.fromisoformat(attempt["at"]), attempt["status"])
        for one in subscribers
        for attempt in world.listed(f"/v1/subscribers/{one}/attempts")
    )
    for size in (1, 2, 1000):
        records = [one.record for one in told(world, size)]
        assert Counter((one.subscriber, to_datetime(one.at), one.status) for one in records) == logged


@pytest.mark.parametrize("count", [1, 3, 30])
def test_each_attempt_of_a_run_is_told_with_its_run(world, feed, count):
    tenant(world, "acme")
    world.subscribe(*names(count), tenant="acme")
    world.send(tenant="acme")
    world.drain()
    world.receivers.script("s00000", 500, 200)
    published_at, run = world.time, world.send(tenant="acme", version=2)
    world.advance(HOUR)

    assert_agrees_with_logs(world, names(count))
    attempts = [one for one in news(world).attempts if one.mailing.run == run]
    assert len(attempts) == count + 1
    assert {(one.tenant.id, one.topic, one.type, one.due_at) for one in attempts} == {
        ("acme", "shipments", "shipment.updated", published_at)
    }
    assert sum(one.is_packed for one in attempts) == (count - 1 if count > 10 else 0)
    assert [one.id for one in news(world).events][1:] == [run]


def test_small_events_that_are_accepted_take_two_records_each_and_no_read(world, feed):
    world.subscribe("a")
    for version in range(5):
        world.send(version=version)
        world.drain()
    world.requests.clear()

    assert (len(feed.records), len(news(world).attempts), world.requests) == (10, 5, [])


def test_a_wide_chunk_takes_the_same_requests_whatever_its_size(make_world):
    def requests(count):
        world = make_world()
        world.start_feed()
        world.subscribe(*names(count))
        world.send()
        world.drain()
        world.requests.clear()
        assert len(news(world).attempts) == count
        return len(world.requests)

    assert requests(20) == requests(200) == 3


@pytest.mark.parametrize("count", [1, 2, 12])
@pytest.mark.parametrize("guarantee", ["at_least_once", "at_most_once"])
def test_a_broadcasts_attempts_have_their_subscribers_tenants(world, feed, count, guarantee):
    for name in names(count):
        tenant(world, f"of-{name}")
        world.subscribe(name, tenant=f"of-{name}")
    world.receivers.script("s00001", 429, 200)
    world.send(broadcast=True, guarantee=guarantee)
    world.advance(HOUR)

    attempts = news(world).attempts
    assert {(one.record.subscriber, one.tenant.id) for one in attempts} == {
        (n, f"of-{n}") for n in names(count)
    }


def test_without_an_export_a_broadcasts_packs_do_not_pay_for_its_tenants(make_world):
    world = make_world()
    world.start_feed()
    tenant(world, "acme")
    world.subscribe(*names(12), tenant="acme")
    world.receivers.script("s00001", 500, 200)
    world.send(broadcast=True)
    world.advance(HOUR)

    assert Counter((one.is_packed, id_of(one.tenant)) for one in news(world).attempts) == {
        (True, None): 11,
        (False, "acme"): 2,
    }


def test_a_reminder_that_has_been_replaced_is_told_as_it_was(world, feed):
    tenant(world, "acme")
    world.subscribe("a", tenant="acme")
    world.remind("r", MINUTE)
    due_at = world.time + MINUTE
    world.advance(2 * MINUTE)
    world.remind("r", DAY, type="another.type")
    world.requests.clear()

    (one,) = news(world).attempts
    assert (one.mailing.reminder, one.type, one.due_at, one.tenant.id) == ("r", "renewal.due", due_at, "acme")
    assert world.requests == []


def test_tests_and_copies_are_attempts_but_not_events_and_a_shadow_is_the_reverse(world, feed):
    world.subscribe("a")
    run = world.send()
    world.drain()
    send_test(world).ok()
    world.drain()
    resend(world, run).ok()
    world.send(version=2, shadow=True)
    world.drain()

    batch = news(world)
    assert [(one.is_test, one.is_copy) for one in batch.attempts] == [(0, 0), (1, 0), (0, 1)]
    assert [one.is_shadow for one in batch.events] == [False, True]


def test_an_event_that_reaches_nobody_is_told_once_when_that_is_known(world, feed):
    now, later = world.send(), world.send(version=2, deliver_at=world.in_(HOUR))
    assert [one.id for one in news(world).events_to_nobody] == [now]
    world.advance(2 * HOUR)
    world.api("POST", f"/v1/runs/{later}/cancel")
    world.advance(HOUR)

    batches = [news(world, [record]) for record in feed.records]
    assert [one.id for batch in batches for one in batch.events] == [now, later]
    assert [one.id for batch in batches for one in batch.events_to_nobody] == [now, later]


def test_an_event_that_takes_the_key_of_a_purged_one_is_new(make_world):
    world = make_world(retention_days=5)
    world.start_feed()
    world.subscribe("a")
    for _ in range(2):
        world.send()
        world.advance(13 * DAY)

    assert len({one.uid for one in news(world).events}) == len(news(world).attempts) == 2


@pytest.mark.parametrize("count", [1, 2, 12])
def test_an_erasure_and_ttl_are_no_news(world, feed, count):
    world.subscribe(*names(count))
    world.receivers.script("s00000", Answer(excerpt="private"))
    run = world.send()
    world.drain()
    assert [one.record.excerpt for one in news(world).attempts] == [None] * count
    seen = len(feed.records)
    erase(world, "/v1/subscribers/s00000", erase="true")
    world.api("POST", f"/v1/runs/{run}/cancel")
    world.drain()
    for item in world.items():
        dynamo.delete(world.table, item)

    assert news(world, feed.records[seen:]) == news(world, [])


@pytest.mark.parametrize("shift_ms", [-7, 7])
@pytest.mark.parametrize("is_first_packed", [False, True])
@pytest.mark.parametrize("is_second_packed", [False, True])
def test_of_two_acceptances_it_is_the_one_that_the_ledger_shows(
    world, feed, shift_ms, is_first_packed, is_second_packed
):
    world.subscribe(*names(12))
    world.receivers.script("s00000", *([] if is_first_packed else [500]), 200)
    run = world.send()
    world.advance(HOUR)
    first = next(
        one for one in news(world).attempts if one.record.subscriber == "s00000" and one.record.status == 200
    )
    before = len(feed.records)

    late = replace(first.record, at=first.record.at + shift_ms)
    under = Membership("shipments") if is_second_packed else None
    stalled = world.ledger.appender(world.time + MINUTE)
    stalled.append([NewRecord(first.mailing, first.subscriber_uid, world.time + 97 * DAY, late, under)])

    shown = world.ledger.deliveries.get(world.ledger.chunks.get(first.mailing.id).doc, "s00000")
    (shown_at,) = [one.at for one in shown.records if one.kind == "accepted"]
    second = news(world, feed.records[before:])
    is_replaced = shown_at != first.record.at
    assert [(one.id, one.record.at) for one in second.attempts] == [(first.id, shown_at)] * is_replaced
    assert (first in second.withdrawn) == is_replaced
    for size in (1, 1000):
        accepted = [one for one in told(world, size) if one.id == first.id]
        assert [(one.mailing.run, one.record.at) for one in accepted] == [(run, shown_at)]


def test_the_filters_leave_out_no_news_and_let_no_secret_or_body_through(world, monkeypatch):
    passes = stream.passes
    monkeypatch.setattr(stream, "passes", lambda record: True)
    feed = world.start_feed()
    world.send(key="nobody", deliver_at=world.in_(MINUTE))
    world.advance(HOUR)
    for count in (1, 3, 12):
        world.subscribe(*names(count))
        world.receivers.script("s00001", 500, 200)
        world.send(version=count)
        world.send(key="later", version=count, deliver_at=world.in_(MINUTE))
        world.remind(f"r{count}", MINUTE, subscriber="s00000")
        world.advance(HOUR)

    filtered = [record for record in feed.records if passes(record)]
    assert news(world, filtered) == news(world)
    assert {one["dynamodb"]["Keys"]["pk"]["S"].partition("#")[0] for one in filtered} == {"run", "records"}


def test_a_table_keeps_no_stream_records_in_ministack(world, feed):
    world.subscribe("a")
    world.send()

    assert not stream.engine.stream_live_records(world.table)


@pytest.mark.parametrize("edit", [{"by_hand": {"BOOL": True}}, {"doc": {"S": "{"}}])
def test_a_record_that_cannot_be_decoded_is_reported_and_holds_up_no_other(world, feed, edit, caplog):
    world.subscribe("a")
    world.send()
    world.drain()
    change = feed.records[0]["dynamodb"]
    edited = {"dynamodb": change | {"NewImage": change["NewImage"] | edit}}

    assert feed.invoke([edited, *feed.records])["LedgerErrors"] == 1
    counts = feed.invoke([edited, *feed.records], "export")
    assert (counts["LedgerErrors"], counts["Exported"]) == (1, 1)
    assert "stream records passed over" in caplog.text
