"""A dialog acts on what it showed, does what it says, and reports only what has happened."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from playwright.sync_api import expect

from tests.browser.steps import (
    button,
    close,
    confirm,
    dialog,
    expect_greyed,
    failed,
    held,
    link,
    paused,
    rows,
    staged,
    subscribe,
    title,
    tried,
)
from tests.kit.sockets import eventually


@pytest.fixture(scope="module")
def stack():
    with staged() as stack:
        yield stack


def posts(page):
    """The requests that change something, from now on."""
    seen = []
    page.on(
        "request",
        lambda one: one.method != "GET" and "dry_run" not in (one.post_data or "") and seen.append(one.url),
    )
    return seen


def test_pause_does_not_turn_into_resume_when_someone_else_pauses_first(visit, stack):
    page = visit()
    button(page, "Pause").click()
    with paused(stack):
        expect(dialog(page).get_by_role("alert")).to_have_text("Sending has been paused already.")
        expect(dialog(page).get_by_role("button")).to_have_text(["Close", "Pause"])
        button(dialog(page), "Pause").press("Enter")
        close(page)
        expect(button(page, "Resume")).to_be_focused()
        assert stack.client.status().paused


def test_enable_does_not_turn_into_disable_even_before_the_page_has_refreshed(visit, stack):
    subscribe(stack, "toggled", status=200)
    stack.client.disable_subscriber("toggled")
    page = visit("#/subscribers/toggled")
    button(page, "Enable").click()
    sent = posts(page)
    stack.client.enable_subscriber("toggled")
    button(dialog(page), "Enable").press("Enter")
    expect(dialog(page).get_by_role("alert")).to_have_text("It has been enabled already.")
    assert (stack.client.subscriber("toggled").status, sent) == ("active", [])


@pytest.mark.parametrize("sees_it", [True, False])
def test_a_run_that_finishes_under_the_cancel_dialog_is_not_cancelled(visit, stack, sees_it):
    name = f"finishes-{sees_it}"
    subscribe(stack, name, 500)
    run = tried(stack, name)
    page = visit(f"#/runs/{run}")
    button(page, "Cancel run").click()
    if not sees_it:  # it finishes between the dialog's last look and its request
        api = "new URL('../parts/api.js', document.querySelector('script').src)"
        before = page.evaluate(f"(id) => import({api}).then((api) => api.get(`/runs/${{id}}`))", run)
        page.route(f"**/v1/runs/{run}", lambda route: route.fulfill(json=before))
    stack.answers[name] = 200
    stack.client.redrive_run(run, states=["pending"])
    stack.client.wait(run, interval=0.05)
    dialog(page).get_by_role("button", name="Cancel").press("Enter")
    expect(dialog(page).get_by_role("alert")).to_contain_text("Nothing is pending")
    assert not stack.client.run(run).cancelled


def test_a_reminder_that_is_replaced_under_a_dialog_is_left_alone(visit, stack):
    subscribe(stack, "replaced")
    stack.client.put_reminder("replaced", "2090-01-01T00:00:00Z", "t", 1, subscriber="replaced")
    page = visit("#/reminders/replaced")
    button(page, "Cancel reminder").click()
    stack.client.put_reminder("replaced", "2091-01-01T00:00:00Z", "t", 2, subscriber="replaced")
    button(dialog(page), "Cancel 1 reminder").press("Enter")
    expect(dialog(page).get_by_role("alert")).to_contain_text("It has changed since this opened")
    assert not stack.client.reminder("replaced").cancelled


def test_a_subscribers_redrive_counts_all_it_missed_refuses_to_do_nothing_and_says_how_it_went(visit, stack):
    subscribe(stack, "misses", 404)
    for version in range(4):
        failed(stack, "misses", version=version)
    page = visit("#/subscribers/misses")
    sent = posts(page)
    button(page, "Redrive").click()
    for label in ("Failed (4)", "Pending", "Skipped"):
        dialog(page).get_by_label(label).uncheck()
    expect(dialog(page)).to_contain_text("Tick what to send.")
    button(page, "Redrive 0 deliveries").press("Enter")
    dialog(page).get_by_label("Unknown").check()
    expect(dialog(page)).to_contain_text("There is nothing of this kind to send.")
    close(page)
    assert sent == []

    stack.answers["misses"] = lambda request: 404 if b'"version":0' in request.body else 200
    button(page, "Redrive").click()
    expect(dialog(page).get_by_label("Unknown")).not_to_be_checked()
    button(page, "Redrive 4 deliveries").click()
    expect(dialog(page)).to_contain_text("Finished: 3 accepted, 1 failed.")


def test_nothing_is_offered_for_a_disabled_subscriber_and_the_button_says_why(visit, stack):
    subscribe(stack, "off", 404)
    run = failed(stack, "off")
    stack.client.put_reminder("off", datetime.now(UTC), "t", 1, subscriber="off", guarantee="at_most_once")
    eventually(lambda: stack.client.reminder("off").state == "failed")
    stack.client.disable_subscriber("off")
    page = visit()
    for address in ("reminders/off", f"runs/{run}/off", "subscribers/off"):
        page.goto(f"{stack.console}#/{address}")
        expect(title(page)).to_contain_text("off disabled" if "subscribers" in address else "off failed")
        expect_greyed(page, "Redrive", "The subscriber is disabled, so nothing would be sent.")


def test_a_first_failure_is_not_called_retried(visit, stack):
    subscribe(stack, "once", 500)
    tried(stack, "once")
    expect(rows(visit("#/subscribers/once"), "Attempts").locator(".badge")).to_have_text(["failed"])


def test_a_move_keeps_the_zone_refuses_the_same_time_and_asks_before_it_sends_at_once(visit, stack):
    client, zone = stack.client, "Asia/Tokyo"
    subscribe(stack, "moved")
    client.put_reminder("moved", "2090-05-01T09:00:00", "t", 1, subscriber="moved", timezone=zone)
    page = visit("#/reminders/moved")
    button(page, "Move").click()
    expect(page.get_by_label(f"New time ({zone})")).to_have_value("2090-05-01T09:00")
    expect(dialog(page)).to_contain_text("It is due at that time already.")
    expect(button(dialog(page), "Move")).to_be_disabled()
    page.get_by_label("New time").fill("2090-05-02T09:00")
    button(dialog(page), "Move").click()
    expect(page.locator("dl")).to_contain_text(f"2090-05-02 09:00, {zone}")
    assert client.reminder("moved").timezone == zone

    button(page, "Move").click()
    for ago in (timedelta(minutes=2), timedelta(days=2)):
        page.get_by_label("New time").fill(f"{datetime.now(ZoneInfo(zone)) - ago:%Y-%m-%dT%H:%M}")
        expect(button(page, "Move and send now")).to_be_disabled()
    page.get_by_label("That time has passed, so send it now").check()
    button(page, "Move and send now").click()
    expect(title(page)).to_have_text("moved accepted")
    button(page, "Move").click()
    expect(dialog(page)).to_contain_text(
        "a new timeline. Its 1 attempt so far will show only on its subscriber's page"
    )


def test_an_attempt_of_a_reminder_that_was_moved_since_says_so(visit, stack):
    subscribe(stack, "again")
    stack.client.put_reminder("again", datetime.now(UTC), "t", 1, subscriber="again")
    eventually(lambda: stack.client.reminder("again").state == "accepted")
    stack.client.move_reminder("again", "2090-01-01T00:00:00Z")
    page = visit("#/subscribers/again")
    link(page, "Reminder again").click()
    expect(page.locator("main")).to_contain_text("has been moved or replaced since that attempt")


def test_a_pause_shows_in_every_view_and_a_redrive_that_waits_for_it_is_counted_as_pending(visit, stack):
    names = [f"held-{number:02d}" for number in range(12)]
    for name in names:
        subscribe(stack, name, 404, topics=["held"])
    run = failed(stack, "held")
    page = visit()
    with paused(stack):
        for address in ("runs", "subscribers", "subscribers/held-00", "reminders", "tenants", f"runs/{run}"):
            page.goto(f"{stack.console}#/{address}")
            expect(page.locator("main")).to_contain_text("Sending has been paused since")
        button(page, "Redrive").click()
        expect(dialog(page)).to_contain_text("this waits until it is resumed")
        button(page, "Redrive 12 deliveries").click()
        expect(dialog(page)).to_contain_text("The redrive takes 12 deliveries.")
        close(page)
        expect(button(page, "Redrive")).to_be_focused()
        expect(link(page, "0 failed")).to_be_visible()
        link(page, "12 pending").first.click()
        expect(rows(page, "Deliveries")).to_have_count(12)
        stack.answers |= dict.fromkeys(names, 200)
    expect(link(page, "12 accepted")).to_be_visible()


def test_a_test_event_and_a_resend_are_followed_to_their_outcome(visit, stack):
    subscribe(stack, "tested")
    run = tried(stack, "tested")
    page = visit("#/subscribers/tested")
    confirm(page, "Send test event", "Send")
    expect(dialog(page)).to_contain_text("Attempt 1: accepted (200)")
    page.goto(f"{stack.console}#/runs/{run}/tested")
    confirm(page, "Resend", "Send 1 copy")
    expect(dialog(page)).to_contain_text("Attempt 1: accepted (200)")
    first, test, copy = stack.received["tested"]
    assert (b'"test":true' in test.body, copy.body) == (True, first.body)


def test_a_dialog_that_is_closed_during_its_last_look_does_nothing(visit, stack):
    subscribe(stack, "spared")
    page = visit("#/subscribers/spared")
    button(page, "Disable").click()
    sent, look = posts(page), held(page, "**/v1/subscribers/spared", "GET")
    button(dialog(page), "Disable").click()
    close(page)
    look().continue_()
    page.wait_for_timeout(500)
    assert (stack.client.subscriber("spared").status, sent) == ("active", [])


def test_a_dialog_stays_until_its_request_is_answered(visit):
    page = visit("#/keys")
    button(page, "Make key").click()
    page.get_by_label("Name").fill("slow")
    page.get_by_role("radio").first.check()
    request = held(page, "**/v1/keys", "POST")
    button(dialog(page), "Make key").click()
    request()
    page.keyboard.press("Escape")
    button(dialog(page), "Close").press("Enter")
    expect(dialog(page)).to_contain_text("Working…")
    request().continue_()
    expect(dialog(page).locator("pre")).to_contain_text("hlk_")
    close(page)
    confirm(page, "Revoke", "Revoke")
    expect(page.get_by_role("region", name="Keys")).to_be_focused()  # as the button has gone


def test_nothing_is_shown_or_offered_of_what_has_been_deleted(visit, stack):
    subscribe(stack, "deleted")
    page = visit("#/subscribers/deleted")
    button(page, "Disable").click()
    stack.client.delete_subscriber("deleted")
    expect(page.locator("main > [role=alert]")).to_contain_text("Not found.")
    expect(title(page)).to_have_text("deleted")
    expect(page.locator("main button")).to_have_count(0)
