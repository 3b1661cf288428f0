"""A poll is the attempt, and an acknowledgement is the acceptance."""

import itertools
import json
from datetime import UTC, datetime
from functools import partial

import pytest
from standardwebhooks import Webhook

from hookledger.engine.backlogs import choosing, offering, turn
from hookledger.model import limits
from hookledger.model.backlog import POLLERS_WAKE_MS
from hookledger.model.times import DAY, HOUR, MINUTE, SECOND
from tests.kit.polling import POLL, ack, poll, poller, versions
from tests.kit.receivers import REFUSED
from tests.kit.tenants import erase, in_table, key, tenant
from tests.kit.world import event


def sent(world, count=1, **fields):
    runs = [world.send(**{"key": f"k{number}"} | fields) for number in range(count)]
    world.drain()
    return runs


def sent_in_batches(world, count, **fields):
    events = [event(key=f"k{number}", **fields) for number in range(count)]
    for start in range(0, count, limits.BATCH_ITEMS):
        world.api("POST", "/v1/events/batch", {"events": events[start : start + limits.BATCH_ITEMS]}).ok()
    world.drain()


def history(world, run):
    found = world.api("GET", f"/v1/runs/{run}/deliveries/p").ok()["history"]
    return [(one["kind"], one["attempt"], one["reason"]) for one in found]


def kept_for_backlog(world):
    kinds = ("entries#", "offers#", "outstanding#")
    return [
        one for one in world.items() if one["pk"]["S"].startswith(kinds) and "lapsed" not in one["sk"]["S"]
    ]


def test_a_webhook_waits_until_it_is_polled_and_acknowledged(world):
    made = poller(world, headers={"X-Team": "blue"})
    assert (made["url"], made["destination"]) == ("poll:", POLL)
    assert poll(world) == []
    (run,) = sent(world, data={"note": "naïve \u2028 😀"})
    world.advance(DAY)
    assert (world.outcomes(run), world.receivers.posts) == ({"p": ("pending", None)}, [])

    (offer,) = poll(world)
    headers, signer = offer["headers"], Webhook(made["secret"])
    signed_at = datetime.fromtimestamp(int(headers["webhook-timestamp"]), UTC)
    assert headers["webhook-signature"] == signer.sign(offer["webhook_id"], signed_at, offer["body"])
    assert (headers["x-team"], headers["content-type"]) == ("blue", "application/json")
    assert json.loads(offer["body"])["data"] == {"note": "naïve \u2028 😀"}
    assert offer["webhook_id"] == world.deliveries(run)["p"]["webhook_id"]
    assert (poll(world), world.tally(run)) == ([], ("running", {"pending": 1}))

    world.advance(3 * SECOND)
    assert ack(world, [offer]) == {"accepted": [offer["webhook_id"]], "ignored": []}
    assert world.tally(run) == ("finished", {"accepted": 1})
    (attempt,) = world.listed("/v1/subscribers/p/attempts")
    assert (attempt["kind"], attempt["status"], attempt["duration_ms"]) == ("accepted", None, 3 * SECOND)
    assert ack(world, [offer]) == {"accepted": [], "ignored": [offer["webhook_id"]]}
    world.advance(DAY)
    assert (poll(world), kept_for_backlog(world), world.next_wake_at()) == ([], [], None)


def test_only_what_was_offered_can_be_acknowledged(world):
    poller(world), poller(world, "q")
    (run,) = sent(world)
    waiting, (theirs,) = world.deliveries(run)["p"], poll(world, "q")
    assert ack(world, [waiting, theirs])["accepted"] == []
    assert world.tally(run) == ("running", {"pending": 2})


def test_a_lease_that_ends_uses_no_retry_and_leaves_few_records(make_world):
    world = make_world(retry_schedule=[])
    poller(world)
    (run,) = sent(world)
    for _ in range(offering.LAPSES_RECORDED + 5):
        assert len(poll(world, lease_seconds=10)) == 1
        world.advance(10 * SECOND - 1)
        assert poll(world) == []
        world.advance(1)
    assert world.outcomes(run) == {"p": ("pending", "unacknowledged")}
    ack(world, poll(world))
    assert history(world, run) == [
        *(("retry", number, "unacknowledged") for number in range(1, 11)),
        ("accepted", 11, None),
    ]
    assert kept_for_backlog(world) == []


@pytest.mark.parametrize("guarantee", ["at_least_once", "at_most_once"])
@pytest.mark.parametrize(("late_ms", "counts"), [(0, True), (59 * MINUTE, True), (61 * MINUTE, False)])
def test_an_acknowledgement_counts_for_an_hour_after_its_lease(world, guarantee, late_ms, counts):
    poller(world)
    (run,) = sent(world, guarantee=guarantee)
    offers = poll(world)
    world.advance(MINUTE + late_ms)
    assert len(ack(world, offers)["accepted"]) == counts
    otherwise = "pending" if guarantee == "at_least_once" else "unknown"
    assert world.tally(run)[1] == {"accepted" if counts else otherwise: 1}
    assert not counts or kept_for_backlog(world) == []


def test_under_at_most_once_an_offer_is_made_once_until_it_is_redriven(world):
    poller(world)
    (run,) = sent(world, guarantee="at_most_once")
    (offer,) = poll(world, lease_seconds=3600)
    world.advance(HOUR - SECOND)
    assert (world.outcomes(run)["p"][0], world.tally(run)[1]) == ("pending", {"pending": 1})
    world.advance(SECOND)
    assert (world.outcomes(run), poll(world)) == ({"p": ("unknown", "unacknowledged")}, [])
    world.api("POST", f"/v1/runs/{run}/redrive", {"states": ["unknown"]}).ok()
    world.drain()
    assert ack(world, poll(world))["accepted"] == [offer["webhook_id"]]
    assert world.tally(run) == ("finished", {"accepted": 1})


def test_an_ordered_poller_has_one_version_of_a_key_at_a_time(world):
    poller(world, ordered=True)
    for version in (1, 2, 3):
        sent(world, 2, version=version)
    first = poll(world)
    assert sorted(versions(first)) == [("k0", 1), ("k1", 1)]
    assert poll(world) == []
    ack(world, [one for one in first if versions([one]) == [("k0", 1)]])
    assert versions(poll(world)) == [("k0", 2)]
    world.advance(MINUTE)
    order = []
    while offers := poll(world):
        order += versions(offers)
        ack(world, offers)
    assert [[version for key, version in order if key == one] for one in ("k0", "k1")] == [[2, 3], [1, 2, 3]]
    assert kept_for_backlog(world) == []


def test_a_late_acknowledgement_frees_its_key(world):
    poller(world, ordered=True)
    sent(world, version=1), sent(world, version=2)
    first = poll(world)
    world.advance(5 * MINUTE)
    ack(world, first)
    assert versions(poll(world)) == [("k0", 2)]


def test_a_superseding_version_is_not_on_offer_beside_an_older_one(world):
    poller(world)
    (old,) = sent(world, version=1)
    poll(world)
    sent(world, version=2, supersede=True)
    assert poll(world) == []
    world.advance(MINUTE)
    offers = poll(world)
    assert versions(offers) == [("k0", 2)]
    ack(world, offers)
    world.advance(5 * SECOND)
    assert (world.outcomes(old), poll(world)) == ({"p": ("skipped", "superseded")}, [])


def test_a_cancel_or_an_expiry_needs_no_poll(world):
    poller(world)
    cancelled, expiring = world.send(key="a"), world.send(key="b", expires_at=world.in_(10 * MINUTE))
    world.drain()
    world.api("POST", f"/v1/runs/{cancelled}/cancel").ok()
    world.drain()
    assert world.outcomes(cancelled) == {"p": ("skipped", "cancelled")}
    world.advance(10 * MINUTE + SECOND)
    assert (world.outcomes(expiring), world.tally(expiring)[0]) == ({"p": ("skipped", "expired")}, "finished")


def test_offers_that_are_cancelled_end_as_an_attempt_in_flight_does_and_hide_nothing(world):
    poller(world)
    runs = sent(world, 6)
    offers = poll(world)
    for run in runs:
        world.api("POST", f"/v1/runs/{run}/cancel").ok()
    sent(world, key="new")
    assert versions(poll(world, limit=1, lease_seconds=600)) == [("new", 1)]
    ack(world, offers[:2])
    world.advance(MINUTE + SECOND)
    assert sorted(world.outcomes(run)["p"][0] for run in runs) == ["accepted"] * 2 + ["skipped"] * 4
    assert poll(world) == []


@pytest.mark.parametrize("change", ["expiry", "redrive"])
def test_an_offer_that_is_changed_again_and_again_hides_nothing(world, change):
    poller(world)
    (run,) = sent(world, expires_at=world.in_(MINUTE if change == "expiry" else DAY))
    poll(world, lease_seconds=3600)
    for _ in range(8):
        if change == "redrive":
            world.api("POST", f"/v1/runs/{run}/redrive", {"states": ["pending"]}).ok()
        world.advance(5 * MINUTE)
    sent(world, key="new")
    assert versions(poll(world, limit=1)) == [("new", 1)]


def test_a_pause_offers_nothing_and_still_takes_acknowledgements(world):
    poller(world)
    sent(world, 2)
    offers = poll(world, limit=1)
    world.api("POST", "/v1/pause").ok()
    assert (poll(world), len(ack(world, offers)["accepted"])) == ([], 1)
    world.api("POST", "/v1/resume").ok()
    assert len(poll(world)) == 1


def test_a_disabled_poller_is_offered_nothing_and_can_be_redriven(world):
    poller(world)
    (run,) = sent(world)
    world.api("POST", "/v1/subscribers/p/disable").ok()
    assert (poll(world), world.outcomes(run)) == ([], {"p": ("skipped", "disabled")})
    world.api("POST", "/v1/subscribers/p/enable").ok()
    redrive = world.api("POST", "/v1/subscribers/p/redrive").ok()
    world.advance(10 * SECOND)
    assert world.api("GET", f"/v1/redrives/{redrive['id']}").ok()["state"] == "finished"
    ack(world, poll(world))
    assert world.tally(run) == ("finished", {"accepted": 1})


def test_deleting_a_poller_skips_what_waits(world):
    poller(world)
    runs = sent(world, 2)
    poll(world, limit=1)
    world.api("DELETE", "/v1/subscribers/p").ok()
    world.drain()
    assert [world.outcomes(one)["p"] for one in runs] == [("skipped", "deleted")] * 2


def test_what_waits_follows_a_subscriber_to_polling_and_back(world):
    world.subscribe("p")
    world.receivers.script("p", REFUSED)
    runs = sent(world, 2)
    world.advance(3 * HOUR)
    world.api("PUT", "/v1/subscribers/p", {"destination": POLL}).ok()
    world.drain()
    offers = poll(world)
    assert len(offers) == 2
    ack(world, offers[:1])
    runs += sent(world, key="third")
    world.receivers.script("p", 200)
    assert world.api("PUT", "/v1/subscribers/p", {"url": "https://h.test/p"}).ok()["destination"] is None
    world.advance(SECOND)
    assert ([world.tally(one)[1] for one in runs], world.posts()) == ([{"accepted": 1}] * 3, {"p": 2})
    assert world.api("POST", "/v1/subscribers/p/poll").status == 409


@pytest.mark.parametrize("route", ["poll", "ack"])
@pytest.mark.parametrize("change", ["PUT", "DELETE"])
def test_a_call_that_overlaps_the_end_of_polling_strands_nothing(make_world, route, change):
    for moment in itertools.count(1):
        world = make_world()
        poller(world)
        runs = sent(world, 3)
        (offer,) = poll(world, limit=1, lease_seconds=3600)
        body = {"limit": 1} if route == "poll" else {"webhook_ids": [offer["webhook_id"]]}
        url = {"url": "https://h.test/p"} if change == "PUT" else None
        with world.before_effect(moment, partial(world.api, change, "/v1/subscribers/p", url)) as happened:
            world.api("POST", f"/v1/subscribers/p/{route}", body)
        if not happened:
            break
        world.advance(SECOND if url else POLLERS_WAKE_MS + SECOND)
        assert [one for one in runs if "pending" in world.tally(one)[1]] == [], moment
    assert moment > 10


def test_a_worker_stops_sending_when_its_subscriber_begins_to_poll(world):
    world.subscribe("p", rate_limit=2)
    sent_to_nobody_yet = [world.send(key=f"k{number}") for number in range(10)]
    with world.before_effect(
        3,
        lambda: world.api("PUT", "/v1/subscribers/p", {"destination": POLL}).ok(),
        lambda name, _: name == "send",
    ):
        world.advance(MINUTE)
    assert {post.url for post in world.receivers.posts} == {"https://h0.test/p"}
    assert len(ack(world, poll(world))["accepted"]) == 10 - len(world.receivers.posts) > 0
    assert [world.tally(one)[1] for one in sent_to_nobody_yet] == [{"accepted": 1}] * 10


def test_reminders_test_events_and_replays_are_polled_too(world):
    since = world.in_(0)
    world.send(key="before")
    world.advance(MINUTE)
    poller(world, body="data")
    world.remind("r", 0, subscriber="p", data=[1, 2])
    test = world.api("POST", "/v1/subscribers/p/test", {}).ok()["id"]
    world.drain()
    test_event, reminder = poll(world)
    assert (test_event["headers"]["webhook-test"], reminder["body"]) == ("true", "[1, 2]")
    ack(world, [reminder])
    job = world.api("POST", "/v1/jobs", {"action": "replay", "subscriber": "p", "since": since}).ok()
    world.advance(MINUTE)
    assert (world.reminder("r")["state"], world.outcomes(test)["p"]) == (
        "accepted",
        ("failed", "unacknowledged"),
    )
    assert len(ack(world, poll(world))["accepted"]) == 1
    world.advance(MINUTE)
    assert world.api("GET", f"/v1/jobs/{job['id']}").ok()["state"] == "finished"


def test_a_tenants_key_polls_its_own_subscriber_for_a_wide_broadcast(make_world):
    world = make_world(chunk_size=2)
    for name in ("acme", "bolt"):
        tenant(world, name)
        poller(world, name, tenant=name)
        world.subscribe(*(f"{name}-{number}" for number in range(8)), tenant=name)
    bearer = key(world, tenant="acme")
    (run,) = sent(world, broadcast=True)
    assert world.api("POST", "/v1/subscribers/bolt/poll", bearer=bearer).status == 404
    ack(world, poll(world, "acme", bearer), "acme", bearer)
    world.advance(10 * SECOND)
    assert world.tally(run)[1] == {"accepted": 17, "pending": 1}


def test_an_erased_tenant_is_offered_nothing_and_leaves_no_body(world):
    tenant(world, "acme")
    poller(world, tenant="acme", headers={"x-key": "planted-header"})
    sent(world, 2, tenant="acme", data="planted-data")
    poll(world, limit=1)
    erase(world, "/v1/tenants/acme")
    assert world.api("POST", "/v1/subscribers/p/poll").status == 404
    assert in_table(world, ["planted-header", "planted-data"]) == set()


def test_statistics_count_offers_that_have_ended(world):
    world.start_feed()
    poller(world)
    since = world.in_(0)
    sent(world, 3)
    ack(world, poll(world, lease_seconds=600)[:2])
    world.advance(15 * MINUTE)
    total = world.api("GET", "/v1/stats", subscriber="p", since=since, step="minute").ok()["total"]
    assert (total["attempts"], total["accepted"], total["reasons"]) == (3, 2, {"unacknowledged": 1})


def test_webhooks_that_are_never_acknowledged_hold_up_no_others(world):
    poller(world)
    sent(world, 2, data="poison")
    poll(world, limit=2, lease_seconds=1)
    sent_in_batches(world, 20, version=2)
    seen = []
    for _ in range(30):
        world.advance(SECOND)
        offers = poll(world, limit=2, lease_seconds=1)
        seen += versions(offers)
        ack(world, [one for one in offers if "poison" not in one["body"]])
    assert len({one for one in seen if one[1] == 2}) == 20


def test_a_page_fits_what_lambda_can_answer(world):
    poller(world)
    sent(world, 15, data='"' * 120_000)
    pages = []
    while (answer := world.api("POST", "/v1/subscribers/p/poll", {"limit": 500})).json["items"]:
        assert len(json.dumps(answer.text)) < 6 * 1024 * 1024
        pages.append(len(answer.json["items"]))
    assert (sum(pages), len(pages) > 1) == (15, True)


@pytest.mark.parametrize("ending", ["accepted", "unknown"])
def test_large_offers_end_a_page_at_a_time(world, monkeypatch, ending):
    """All that can be on offer would not fit a function's memory."""
    poller(world)
    runs = sent(world, 20, data="x" * 250_000, guarantee="at_most_once")
    offers = poll(world) + poll(world) + poll(world)
    in_hand, read = [], choosing.read
    monkeypatch.setattr(choosing, "read", lambda ctx, taken: in_hand.append(len(taken)) or read(ctx, taken))
    world.ledger_ms = 100  # so that one turn cannot end them all
    ack(world, offers) if ending == "accepted" else world.advance(2 * MINUTE)
    assert [world.tally(one)[1] for one in runs] == [{ending: 1}] * 20
    assert max(in_hand) * 250_000 <= turn.PAGE_BYTES
    assert len(ack(world, offers)["accepted"]) == (20 if ending == "unknown" else 0)


def test_only_so_many_are_on_offer_at_once(world, monkeypatch):
    monkeypatch.setattr(limits, "ON_OFFER", 130)
    poller(world)
    sent_in_batches(world, 140)
    first = poll(world, limit=120)
    assert [len(first), len(poll(world)), len(poll(world))] == [120, 10, 0]
    ack(world, first[40:60])
    assert len(poll(world)) == 10


@pytest.mark.parametrize("state", ["new", "drained", "on offer", "behind another", "cancelled"])
def test_an_empty_poll_reads_two_small_items_and_the_next_event_is_still_seen(world, state):
    poller(world, ordered=True)
    if state != "new":
        sent(world, 3)
        later = sent(world, version=2) if state in ("behind another", "cancelled") else None
        ack(world, poll(world) * (state == "drained"))
    if state == "cancelled":
        world.api("POST", f"/v1/runs/{later[0]}/cancel").ok()
        world.drain()
    world.requests.clear()
    assert poll(world) == []
    assert [operation for operation, _ in world.requests] == ["get_item", "get_item"]
    sent(world, key="next")
    assert versions(poll(world)) == [("next", 1)]


def test_an_event_that_comes_at_any_moment_of_a_poll_is_seen_by_the_next(make_world):
    for moment in itertools.count(1):
        world = make_world()
        poller(world)
        sent(world)
        with world.before_effect(moment, lambda world=world: sent(world, key="next")) as happened:
            offers = poll(world)
        if not happened:
            break
        assert sorted(versions(offers + poll(world))) == [("k0", 1), ("next", 1)], moment
    assert moment > 10


def test_a_poll_for_test_events_leaves_the_others_waiting(world):
    poller(world)
    sent(world, 3, guarantee="at_most_once")
    test = world.api("POST", "/v1/subscribers/p/test", {}).ok()
    world.drain()
    assert [one["webhook_id"] for one in poll(world, tests_only=True)] == [test["webhook_id"]]
    assert (poll(world, tests_only=True), len(poll(world))) == ([], 3)


def test_a_call_waits_for_another_and_then_says_to_try_again(world):
    poller(world)
    sent(world, 2)
    is_offer = lambda name, request: name == "batch_write_item"  # noqa: E731
    with world.before_effect(1, lambda: world.api("POST", "/v1/subscribers/p/poll"), is_offer) as answers:
        assert len(poll(world, limit=1)) == 1
    assert (answers[0].status, answers[0].headers["retry-after"]) == (429, "1")
    assert len(poll(world)) == 1


@pytest.mark.parametrize(
    ("route", "body", "field"),
    [
        ("poll", {"limit": 0}, "limit"),
        ("poll", {"limit": 501}, "limit"),
        ("poll", {"lease_seconds": 3601}, "lease_seconds"),
        ("ack", {}, "webhook_ids"),
        ("ack", {"webhook_ids": ["msg_" + "0" * 32] * 501}, "webhook_ids"),
    ],
)
def test_what_is_past_a_limit_is_refused(world, route, body, field):
    poller(world)
    answer = world.api("POST", f"/v1/subscribers/p/{route}", body)
    assert (answer.status, answer.json["errors"][0]["field"]) == (422, field)
