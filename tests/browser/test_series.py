"""Recurring reminders in the console and the portal."""

from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.browser.steps import button, confirm, dialog, link, rows, staged, subscribe, title
from tests.kit.sockets import eventually


@pytest.fixture(scope="module")
def stack():
    with staged() as stack:
        yield stack


def with_a_failed_occurrence(stack, name, **fields):
    subscribe(stack, name, 400, **fields)
    first = datetime.now(UTC) - timedelta(minutes=1)
    options = {"subscriber": name, "guarantee": "at_most_once", "repeat": {"unit": "hour"}}
    stack.client.put_reminder(name, first, "renewal.due", {}, **options)
    eventually(lambda: [one.state for one in stack.client.occurrences(name)] == ["failed"])
    stack.answers[name] = 200


def test_a_monthly_series_is_made_shown_and_cancelled(visit, stack):
    subscribe(stack, "billing")
    page = visit("#/reminders", timezone_id="Europe/Berlin")
    button(page, "New reminder").click()
    fields = {"Id": "rent", "Subscriber": "billing", "Type": "rent.due", "Data": '{"n": 9007199254740993'}
    for label, value in (fields | {"Time": "2090-01-31T09:00"}).items():
        dialog(page).get_by_role("textbox", name=label, exact=True).fill(value)
    expect(button(dialog(page), "Create")).to_be_disabled()
    dialog(page).get_by_role("textbox", name="Data").fill(fields["Data"] + "}")
    dialog(page).get_by_role("combobox", name="Repeat").select_option("interval")
    dialog(page).get_by_role("combobox", name="Unit").select_option("month")
    dialog(page).get_by_label("How many times").fill("3")
    button(dialog(page), "Create").click()
    expect(page.get_by_role("region", name="Upcoming").get_by_role("listitem")).to_have_text(
        [f"2090-{day} 09:00, Europe/Berlin" for day in ("01-31", "02-28", "03-31")]
    )
    expect(page.locator("dl")).to_contain_text("Every month, 3 times")
    assert stack.client.reminder("rent").data == {"n": 9007199254740993}
    confirm(page, "Cancel series", "Cancel 1 series")
    expect(title(page)).to_have_text("rent cancelled")
    expect(page.get_by_role("region", name="Upcoming")).to_have_count(0)


def test_a_failed_occurrence_is_found_and_redriven_by_itself(visit, stack):
    with_a_failed_occurrence(stack, "hourly")
    page = visit("#/reminders?state=failed")
    link(page, "hourly #1").click()
    confirm(page, "Redrive", "Redrive 1 reminder")
    expect(title(page)).to_have_text("hourly #1 accepted")
    page.goto(f"{stack.console}#/reminders/hourly")
    expect(rows(page, "Occurrences")).to_contain_text(["accepted"])


def test_a_customer_sends_a_failed_occurrence_again(visit, stack):
    stack.client.put_tenant("acme")
    with_a_failed_occurrence(stack, "theirs", tenant="acme", topics=[])
    page = visit()
    page.goto(stack.client.portal_link("acme").url)
    page.get_by_role("link", name="theirs").click()
    link(page, "renewal.due").first.click()
    expect(page.locator("pre")).to_contain_text('"occurrence"')
    confirm(page, "Send again", "Send now")
    eventually(lambda: stack.client.reminder("theirs", occurrence=1).state == "accepted")
