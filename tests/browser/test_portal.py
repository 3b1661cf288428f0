"""The portal, as a customer uses it."""

import contextlib
import itertools
import json
import re
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from hookledger import ApiError, Client
from hookledger.local.server import HttpResponse, serving
from hookledger.model import limits
from tests.browser.conftest import SCRIPT
from tests.browser.steps import (
    application,
    button,
    close,
    confirm,
    dialog,
    expect_greyed,
    held,
    link,
    rows,
    staged,
    subscribe,
    title,
    tried,
)
from tests.kit.sockets import eventually


@pytest.fixture(scope="module")
def stack():
    with serving(application) as listed, staged(HOOKLEDGER_PORTAL_ORIGINS=listed) as stack:
        stack.application = listed
        stack.client.put_event_type("shipment.updated", "It has moved.", {"status": "delivered"})
        stack.client.put_event_type("invoice.paid", SCRIPT, {"note": SCRIPT})
        yield stack


def test_from_the_link_to_a_first_verified_webhook(portal, stack, customer):
    page = portal(customer)
    assert "hlk_" not in page.url
    link(page, "Verifying").click()
    example = {}
    exec(page.locator("pre").text_content(), example)
    link(page, "Endpoints").click()

    button(page, "Add endpoint").click()
    page.get_by_label("URL").fill(f"{stack.receiver_url}/first")
    page.get_by_label("Only those that I choose").check()
    expect(button(dialog(page), "Add endpoint")).to_be_disabled()
    page.get_by_label("shipment.updated").check()
    button(page, "Add a header").click()
    page.get_by_label("Name of header 1").fill("X-Token")
    page.get_by_label("Value of header 1").fill("open sesame ")
    page.get_by_label("Most requests a second").fill("2.5")
    button(dialog(page), "Add endpoint").click()
    button(page, "Copy secret").click()
    expect(page.get_by_text("Copied.")).to_be_visible()
    secret, verified = page.evaluate("navigator.clipboard.readText()"), []

    def receiver(request):
        verified.append(
            (example["verified"](secret, request.headers, request.body), request.headers["x-token"])
        )
        return 204

    stack.answers["first"] = receiver
    link(page, "Open the endpoint").click()
    expect(page.locator("dl")).to_contain_text("2.5 a second")
    confirm(page, "Send test event", "Send")
    expect(dialog(page)).to_contain_text("Attempt 1: delivered (204)")
    close(page)
    stack.client.publish(customer, "INV-1", 1, "invoice.paid", {}, tenant=customer)
    stack.client.wait(tried(stack, customer, "SHP-1", tenant=customer), timeout=60, interval=0.05)
    assert [(body.get("test"), body["data"], token) for body, token in verified] == [
        (True, {"status": "delivered"}, "open sesame"),
        (None, {"n": 1}, "open sesame"),
    ]
    expect(rows(page, "What was sent")).to_have_count(2)
    rows(page, "What was sent").first.get_by_role("link").click()
    expect(title(page)).to_have_text("shipment.updated delivered")
    expect(page.locator("pre")).to_have_text(stack.received["first"][-1].body.decode())


def test_through_an_outage_and_its_recovery(portal, stack, customer):
    client = stack.client
    subscribe(stack, customer, HttpResponse(503, b"down for maintenance"), tenant=customer)
    versions = itertools.count(1)

    def is_held():
        tried(stack, customer, version=next(versions), tenant=customer)
        return client.subscriber(customer).health == "held"

    eventually(is_held)
    client.put_reminder(customer, datetime.now(UTC), "renewal.due", {"plan": "gold"}, subscriber=customer)
    eventually(lambda: client.reminder(customer).reason)
    # To the reminder alone, as the outage may try an event first.
    stack.answers[customer] = lambda request: 410 if b"renewal.due" in request.body else 503
    client.redrive_reminder(customer, states=["pending"])
    eventually(lambda: client.subscriber(customer).status == "disabled")
    last = next(versions)
    tried(stack, customer, version=last, tenant=customer)

    page = portal(customer)
    expect(rows(page, "Your endpoints")).to_contain_text(f"disabledAll{last + 1}")
    rows(page, "Your endpoints").get_by_role("link").first.click()
    expect(page.locator("main")).to_contain_text("It was disabled because it answered 410 Gone")
    expect(rows(page, "Waiting or failed").first).to_contain_text(
        "Once the endpoint is enabled, Recover sends it."
    )
    expect_greyed(page, "Recover", "The endpoint is disabled")
    link(page, "Failed (1)").click()
    rows(page, "Waiting or failed").get_by_role("link", name="renewal.due").click()
    expect(page.locator("main")).to_contain_text('"plan":"gold"')
    page.locator(".crumb a").click()

    arrived = []
    stack.answers[customer] = lambda request: arrived.append(json.loads(request.body).get("version")) or 200
    confirm(page, "Enable", "Enable")
    expect(button(page, "Recover")).to_be_enabled()
    button(page, "Recover").click()
    dialog(page).get_by_role("button", name=re.compile(r"Send [1-9]\d* deliveries")).click()
    expect(dialog(page)).to_contain_text("Finished:")
    close(page)
    link(page, "All (0)").click()
    expect(page.get_by_text("Nothing has failed or is waiting.")).to_be_visible()
    expect(title(page)).to_contain_text("enabled")
    assert sorted(arrived, key=lambda version: version or 0) == [None, *range(1, last + 1)]


def test_a_failure_says_what_to_do_and_one_event_is_sent_again_and_then_resent(portal, stack, customer):
    subscribe(stack, customer, HttpResponse(401, SCRIPT.encode()), tenant=customer)
    tried(stack, customer, tenant=customer)
    page = portal(customer, customer)
    confirm(page, "Send test event", "Send")
    expect(dialog(page)).to_contain_text("Check that your code has the current signing secret")
    close(page)
    rows(page, "Waiting or failed").get_by_role("link").click()  # the test event is not among them
    expect(page.locator(".timeline pre")).to_have_text(SCRIPT)
    stack.answers[customer] = 200
    confirm(page, "Send again", "Send now")
    expect(title(page)).to_have_text("shipment.updated delivered")
    expect(page.locator("main")).to_be_focused()  # as the button has gone
    confirm(page, "Resend", "Send 1 copy")
    link(page, "See its payload").click()
    expect(title(page)).to_have_text("shipment.updated delivered resent")
    first, _, again, copy = stack.received[customer]
    assert first.body == again.body == copy.body
    assert first.headers["webhook-id"] == again.headers["webhook-id"] != copy.headers["webhook-id"]
    link(page, "Event types").click()
    expect(page.locator("section").first).to_contain_text(SCRIPT)
    assert page.evaluate("window.ran") is None


def test_an_endpoint_is_edited_given_a_new_secret_disabled_and_deleted(portal, stack, customer):
    client = stack.client
    old = subscribe(stack, customer, tenant=customer, headers={"Authorization": "t"}, event_types=["order.*"])
    page = portal(customer, customer)
    button(page, "Edit").click()
    page.get_by_label("invoice.paid").check()
    client.put_subscriber(customer, rate_limit=7)  # by somebody else, meanwhile
    page.get_by_label("URL").fill("https://example.com/hooks")
    button(page, "Save").click()
    expect(page.get_by_role("alert")).to_contain_text("Your headers are not carried over to another host.")
    page.get_by_label("URL").fill(f"{stack.receiver_url}/moved")
    button(page, "Save").click()
    expect(title(page)).to_contain_text("/moved")
    now = client.subscriber(customer)
    assert (now.event_types, list(now.headers), now.rate_limit) == (
        ["order.*", "invoice.paid"],
        ["Authorization"],
        7,
    )
    button(page, "Edit").click()
    button(page, "Replace the headers").click()
    button(page, "Remove header 1").click()
    expect(dialog(page)).to_be_focused()
    button(page, "Save").click()
    expect(page.locator("dl")).to_contain_text("HeadersNone")

    button(page, "Show secret").click()
    expect(page.locator("pre")).to_have_text(old.secret)
    confirm(page, "Rotate secret", "Rotate secret")
    expect(dialog(page)).to_contain_text("An earlier secret signs too")
    expect(page.locator("pre")).to_have_text([client.secret(customer).secret])
    close(page)
    confirm(page, "Disable", "Disable")
    expect(page.locator("main")).to_contain_text("You disabled it")
    confirm(page, "Delete", "Delete")
    expect(page.locator("main")).to_contain_text("You have no endpoints yet.")


def test_the_limits_on_endpoints_and_test_events_are_stated_and_said_when_met(portal, stack, customer):
    subscribe(stack, customer, tenant=customer)
    subscribe(stack, f"{customer}-2", tenant=customer)
    page = portal(customer)
    expect(page.locator("main")).to_contain_text("You have 2 of at most 2 endpoints.")
    expect_greyed(page, "Add endpoint", "You can have 2 endpoints at most.")
    link(page, f"{stack.receiver_url}/{customer}").click()
    button(page, "Send test event").click()
    expect(dialog(page)).to_contain_text(f"You can do this {limits.TESTS_AN_HOUR} times an hour.")
    key = stack.client.create_key("k", "operate", tenant=customer).key
    with Client(stack.env["HOOKLEDGER_URL"], key) as theirs, contextlib.suppress(ApiError):
        for _ in range(2 * limits.TESTS_AN_HOUR + 1):  # the hour may end meanwhile
            theirs.send_test_event(customer)
    button(dialog(page), "Send").click()
    expect(page.get_by_role("alert")).to_contain_text("The limit is 60 test events an hour. Try again at")


def test_one_tenants_link_reaches_nothing_of_anothers(portal, stack, customer):
    client, other = stack.client, stack.client.put_tenant("rival", name="rival", topics=[customer]).id
    subscribe(stack, customer, tenant=customer)
    subscribe(stack, "rival-hook", 500, tenant=other, topics=[customer])
    theirs, shared = tried(stack, customer, "rival-1", tenant=other), tried(stack, customer, broadcast=True)
    client.put_reminder("rival-r", "2090-01-01T00:00:00Z", "t", "rival", subscriber="rival-hook")

    page, answers = portal(other), []
    expect(page.locator("main")).to_contain_text("rival-hook")
    page.goto(client.portal_link(customer).url)  # in the same tab, so no page is loaded
    expect(page.locator("header")).to_contain_text(f"{customer} Ltd")
    assert "hlk_" not in page.url
    page.on("response", lambda response: answers.append(response))
    base = page.url.partition("#")[0]
    for address in (
        "endpoints/rival-hook",
        f"endpoints/rival-hook/events/{theirs}",
        f"endpoints/{customer}/events/{theirs}",
        f"endpoints/rival-hook/events/{shared}",
        f"endpoints/{customer}/reminders/rival-r",
    ):
        page.goto(f"{base}#/{address}")
        expect(page.get_by_role("alert")).to_contain_text("Not found. There is no such")
    for address in (f"endpoints/{customer}/events/{shared}", f"endpoints/{customer}", ""):
        page.goto(f"{base}#/{address}")
        expect(page.locator("main")).to_contain_text(f"/{customer}")
        expect(page.locator(".loading")).to_have_count(0)
    assert [one.url for one in list(answers) if "rival" in one.text()] == []
    page.reload()
    expect(page.locator("header")).to_contain_text(f"{customer} Ltd")


def test_a_read_only_link_offers_no_change_and_no_secret(portal, stack, customer):
    subscribe(stack, customer, 500, tenant=customer)
    tried(stack, customer, tenant=customer)
    page = portal(customer, read_only=True)
    expect(page.locator("header")).to_contain_text("read only")
    for list_name in ("Your endpoints", "Waiting or failed"):
        expect(rows(page, list_name)).to_have_count(1)
        expect(page.get_by_role("button")).to_have_count(0)
        rows(page, list_name).get_by_role("link").first.click()
    expect(page.get_by_role("button")).to_have_text(["Copy payload"])


def test_a_link_that_has_expired_was_revoked_or_was_cut_says_so(portal, new_tab, stack, customer):
    page = portal(customer, expires_in_seconds=5)
    button(page, "Add endpoint").click()
    expect(page.get_by_role("alert")).to_contain_text("This link has expired")
    page.reload()
    expect(title(page)).to_have_text("This link has expired")
    made = stack.client.portal_link(customer)
    stack.client.revoke_key(made.id)
    titles = {
        made.url: "This link no longer works",
        made.url[:-9]: "This link is not valid",
        made.url.partition("#")[0]: "This page needs a link",
    }
    for url, text in titles.items():
        page = new_tab()
        page.goto(url)
        expect(title(page)).to_have_text(text)


def test_only_a_listed_origin_may_frame_the_portal_and_none_the_console(new_tab, stack, customer):
    url = stack.client.portal_link(customer).url

    def framed(origin, url):
        page = new_tab()
        page.goto(f"{origin}/?{url.encode().hex()}")
        return page.frames[1]

    frame = framed(stack.application, url)
    expect(title(frame)).to_have_text("Endpoints")
    assert ("hlk_" in frame.url, frame.evaluate("sessionStorage.length")) == (False, 0)
    assert frame.page.evaluate("document.activeElement.tagName") == "BODY"  # the frame did not take the focus
    with serving(application) as unlisted:
        for origin, refused in [(unlisted, url), (stack.application, stack.console)]:
            assert framed(origin, refused).url == "chrome-error://chromewebdata/"


def test_a_page_that_back_restores_takes_the_tabs_latest_link(portal, stack, customer):
    page = portal(stack.client.put_tenant("earlier", topics=[]).id)
    # Playwright turns the back-forward cache off, so this does what a later page and the browser would.
    page.evaluate(
        """(key) => {
            sessionStorage.setItem("hookledger.link", key);
            dispatchEvent(new PageTransitionEvent("pageshow", { persisted: true }));
        }""",
        stack.client.portal_link(customer).url.partition("#key=")[2],
    )
    expect(page.locator("header")).to_contain_text(f"{customer} Ltd")


def test_an_endpoint_is_not_added_twice_after_a_lost_answer(portal, stack, customer):
    page = portal(customer)
    button(page, "Add endpoint").click()
    page.get_by_label("URL").fill(f"{stack.receiver_url}/once")
    request = held(page, "**/v1/subscribers", "POST")
    button(dialog(page), "Add endpoint").click()
    request().fetch()
    request().abort()
    expect(rows(page, "Your endpoints")).to_have_count(1)
    expect(button(dialog(page), "Add endpoint")).to_be_disabled()
    expect(dialog(page)).to_contain_text("It may have been done all the same.")


def test_the_form_says_when_there_is_no_topic_and_takes_one_that_is_given_meanwhile(portal, stack, customer):
    stack.client.put_tenant(customer, topics=[])
    page = portal(customer)
    button(page, "Add endpoint").click()
    expect(dialog(page)).to_contain_text("Ask support for the events that you want.")
    stack.client.put_tenant(customer, name="Given", topics=[customer])
    expect(page.locator("header")).to_contain_text("Given")
    page.get_by_label("Only those that I choose").check()
    page.get_by_label("shipment.updated").check()
    expect(dialog(page)).not_to_contain_text("Ask support")
    page.get_by_label("URL").fill(f"{stack.receiver_url}/{'x' * limits.URL_CHARS}")
    button(dialog(page), "Add endpoint").click()
    expect(page.get_by_role("alert")).to_contain_text("The URL must have at most")
    page.get_by_label("URL").fill(f"{stack.receiver_url}/given")
    button(dialog(page), "Add endpoint").click()
    expect(button(page, "Copy secret")).to_be_visible()
    tried(stack, customer, tenant=customer)
    assert len(stack.received["given"]) == 1


def test_a_search_of_a_long_catalogue_does_not_save_the_form_or_filter_unseen(portal, stack, customer):
    page, types = portal(customer), [{"name": f"order.{number:03d}"} for number in range(300)]
    page.route("**/v1/event-types*", lambda route: route.fulfill(json={"items": types, "next_cursor": None}))
    button(page, "Add endpoint").click()
    page.get_by_label("URL").fill(f"{stack.receiver_url}/search")
    page.get_by_label("Only those that I choose").check()
    page.get_by_label("order.000").check()
    search = page.get_by_label("Find an event type")
    search.fill("299")
    search.press("Enter")
    page.wait_for_timeout(500)
    expect(page.get_by_role("group", name="Event types").get_by_role("checkbox")).to_have_count(2)
    page.get_by_label("All, including new ones").check()
    page.get_by_label("Only those that I choose").check()
    expect(search).to_have_value("299")
    search.fill("invoice")
    expect(dialog(page)).to_contain_text("No event type has that in its name.")
