"""Choosing order, seeing what holds a key up and skipping it, and a receiver that mostly fails."""

import json

import pytest
from playwright.sync_api import expect

from tests.browser.steps import (
    button,
    close,
    confirm,
    dialog,
    expect_greyed,
    link,
    rows,
    staged,
    subscribe,
    title,
    tried,
)
from tests.browser.test_looks import look_at
from tests.kit.sockets import eventually


@pytest.fixture(scope="module")
def stack():
    with staged() as stack:
        yield stack


def held_up(stack, name, *, first=1, behind=2, key="ORD-7"):
    """Gives the runs of a tenant's key, the first of which its ordered endpoint always refuses."""

    def answer(request):
        return 422 if json.loads(request.body)["version"] == first else 200

    subscribe(stack, name, answer, tenant=name, ordered=True)
    runs = [tried(stack, name, key, first, tenant=name)]
    event = {"topic": name, "key": key, "type": "shipment.updated", "data": {}, "tenant": name}
    later = (event | {"version": first + 1 + number} for number in range(behind))
    runs += [one.id for one in stack.client.publish_events(later)]
    eventually(lambda: sum(one.key == key for one in stack.client.subscriber_deliveries(name)) == len(runs))
    return runs


def versions(stack, name):
    return [json.loads(request.body)["version"] for request in stack.received[name]]


def hold_up(page):
    return page.get_by_role("region", name="ORD-7 is held up")


def test_a_customer_chooses_order_and_an_edit_keeps_or_clears_it(portal, stack, customer):
    page = portal(customer)
    button(page, "Add endpoint").click()
    expect(page.get_by_label("Any order")).to_be_checked()
    page.get_by_label("URL").fill(f"{stack.receiver_url}/{customer}")
    page.get_by_label("In order, one version at a time").check()
    button(dialog(page), "Add endpoint").click()
    link(page, "Open the endpoint").click()
    expect(page.locator("dl")).to_contain_text("In order, one version at a time")
    button(page, "Edit").click()
    page.get_by_label("Most requests a second").fill("3")
    button(dialog(page), "Save").click()
    expect(page.locator("dl")).to_contain_text("3 a second")
    assert [one.ordered for one in stack.client.subscribers(tenant=customer)] == [True]
    button(page, "Edit").click()
    page.get_by_label("Any order").check()
    button(dialog(page), "Save").click()
    expect(page.locator("dl")).not_to_contain_text("In order")
    assert [one.ordered for one in stack.client.subscribers(tenant=customer)] == [False]


@pytest.mark.parametrize("first", [0, 1])
def test_a_customer_sees_what_holds_a_key_up_and_skips_it(portal, stack, customer, first):
    run, *_ = held_up(stack, customer, first=first)
    page = portal(customer, customer)
    for text in (
        f"Version {first}, after 1 attempt",
        "answered 422",
        f"2 later versions: {first + 1}, {first + 2}",
    ):
        expect(hold_up(page)).to_contain_text(text)
    expect(rows(page, "Waiting or failed").filter(has_text=f"Held up by version {first}")).to_have_count(2)
    button(page, f"Skip version {first}").click()
    expect(dialog(page)).to_contain_text("cannot be undone")
    close(page)
    assert stack.client.delivery(run, customer).state == "pending"
    confirm(page, f"Skip version {first}", "Skip for good")
    expect(hold_up(page)).to_have_count(0)
    expect(page.get_by_text("Nothing has failed or is waiting.")).to_be_visible()
    assert versions(stack, customer) == [first, first + 1, first + 2]


def test_an_events_page_leads_to_the_version_that_it_waits_for(portal, stack, customer):
    held_up(stack, customer)
    held_up(stack, customer, key="ORD-8")
    page = portal(customer, customer)
    link(hold_up(page), "Version 3").click()
    expect(page.locator("dl").last).to_contain_text("After version 1")
    expect(page.locator(".held-key h2")).to_have_text(["ORD-7 is held up"])
    expect_greyed(page, "Send again", "Held up by version 1, so it cannot be sent sooner")
    link(hold_up(page), "Version 1").click()
    expect(page.get_by_text("Attempt 1: Your endpoint answered 422")).to_be_visible()
    expect(hold_up(page)).to_contain_text("2 later versions")
    confirm(page, "Skip", "Skip for good")
    expect(title(page)).to_contain_text("cancelled")
    expect(button(page, "Skip")).to_have_count(0)
    eventually(lambda: versions(stack, customer) == [1, 1, 2, 3])


def test_a_version_that_is_far_down_the_list_is_found(portal, stack, customer):
    held_up(stack, customer, behind=105)
    page = portal(customer, customer)
    expect(hold_up(page)).to_contain_text("Version 1, after 1 attempt")
    expect(hold_up(page)).to_contain_text("At least")


def test_a_read_only_link_sees_it_and_cannot_skip(portal, stack, customer):
    held_up(stack, customer)
    page = portal(customer, customer, read_only=True)
    expect(hold_up(page)).to_contain_text("answered 422")
    expect(page.get_by_role("button", name="Skip")).to_have_count(0)
    link(hold_up(page), "Version 1").click()
    expect(page.get_by_text("Attempt 1: Your endpoint answered 422")).to_be_visible()
    expect(page.get_by_role("button", name="Skip")).to_have_count(0)


def test_an_operator_sees_the_same_and_skips(visit, stack, customer):
    *_, last = held_up(stack, customer)
    page = visit(f"#/subscribers/{customer}")
    expect(page.locator("dl").last).to_contain_text("each key's versions in order")
    expect(hold_up(page)).to_contain_text("The receiver answered 422")
    page.goto(f"{stack.console}#/runs/{last}")
    expect(rows(page, "Deliveries")).to_contain_text("Held up by version 1")
    link(rows(page, "Deliveries").locator("td").first, customer).click()
    confirm(page, "Skip version 1", "Skip for good")
    expect(title(page)).to_contain_text("accepted")
    assert versions(stack, customer) == [1, 2, 3]


def test_a_skip_of_what_has_just_been_accepted_says_so(visit, stack, customer):
    run, *_ = held_up(stack, customer)
    page = visit(f"#/runs/{run}/{customer}")
    button(page, "Skip").click()
    stack.answers[customer] = 200
    stack.client.redrive_run(run, states=["pending"])
    stack.client.wait(run, timeout=60, interval=0.05)
    button(dialog(page), "Skip for good").dispatch_event("click")
    expect(dialog(page)).to_contain_text("There is nothing to skip, as it is now accepted.")


def test_a_receiver_that_mostly_fails_is_shown_as_failing_after_an_acceptance(portal, visit, stack, customer):
    subscribe(stack, customer, tenant=customer)
    for number, status in enumerate([500, 500, 200, 500, 500, 500, 200]):
        stack.answers[customer] = status
        tried(stack, customer, f"k{number}", tenant=customer)
    eventually(lambda: stack.client.subscriber(customer).failing_since is None)
    page = portal(customer, customer)
    expect(title(page)).to_contain_text("failing")
    expect(
        page.get_by_text("Most of the recent attempts have failed. Your endpoint answered 500.")
    ).to_be_visible()
    page = visit(f"#/subscribers/{customer}")
    expect(page.get_by_text("It is failing. The last failure: The receiver answered 500.")).to_be_visible()


def test_an_overdue_backlog_leads_to_its_subscriber(visit, stack):
    subscribe(stack, "behind")
    page = visit("#/runs")
    late = {"kind": "backlog", "id": "behind", "run": None, "seconds": 600}
    page.route("**/v1/status", lambda one: one.fulfill(json=one.fetch().json() | {"oldest_overdue": late}))
    page.goto(f"{stack.console}#/")
    link(page, "See the oldest").click()
    expect(title(page)).to_contain_text("behind")


@pytest.mark.parametrize(("width", "scheme"), [(1200, "light"), (360, "dark")])
def test_a_key_that_is_held_up_fits_the_screen_and_passes_the_accessibility_rules(
    visit, new_tab, stack, customer, width, scheme
):
    first, second, *_ = held_up(stack, customer, behind=7)
    options = {"viewport": {"width": width, "height": 800}, "color_scheme": scheme, "bypass_csp": True}
    page = new_tab(**options)
    page.goto(stack.client.portal_link(customer).url)
    expect(title(page)).to_be_visible()
    views = {
        "ordered": [f"endpoints/{customer}", "Skip version 1", "Edit"],
        "ahead": [f"endpoints/{customer}/events/{first}", "Skip"],
        "behind": [f"endpoints/{customer}/events/{second}", "Skip version 1"],
    }
    look_at(page, views, "portal", width, scheme, once_shown=".held-key")
    views = {"ordered": [f"subscribers/{customer}"], "behind": [f"runs/{second}/{customer}"]}
    look_at(visit(**options), views, "console", width, scheme, once_shown=".held-key")
