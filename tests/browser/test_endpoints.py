"""What the portal tells a customer of an endpoint is true, and is all that the customer may know."""

from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from tests.browser.steps import button, close, confirm, dialog, link, rows, staged, subscribe, title, tried

FAR = "2090-01-01T00:00:00Z"
# Each word that the browser has put on more than one line.
BROKEN_WORDS = """() => {
    const words = [], texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
    while (texts.nextNode()) {
        const text = texts.currentNode;
        if (!text.parentElement.closest("table")) continue;
        for (const word of text.data.matchAll(/[^\\s-]+/g)) {
            const range = new Range();
            range.setStart(text, word.index);
            range.setEnd(text, word.index + word[0].length);
            if (word[0].length < 25 && range.getClientRects().length > 1) words.push(word[0]);
        }
    }
    return words;
}"""


@pytest.fixture(scope="module")
def stack():
    with staged() as stack:
        yield stack


def add(page, stack, name):
    page.get_by_label("URL").fill(f"{stack.receiver_url}/{name}")
    button(dialog(page), "Add endpoint").click()
    link(page, "Open the endpoint").click()


@pytest.mark.parametrize("granted", [[], ["old"], ["old", "older"]], ids=len)
def test_all_including_new_ones_takes_a_topic_that_is_granted_later(portal, stack, customer, granted):
    stack.client.put_tenant(customer, topics=granted)
    page = portal(customer)
    button(page, "Add endpoint").click()
    add(page, stack, customer)
    button(page, "Edit").click()
    page.get_by_label("Most requests").fill("50")
    button(page, "Save").click()
    expect(page.locator("dl")).to_contain_text("50 a second")
    stack.client.put_tenant(customer, topics=[*granted, "new"])
    stack.client.wait(tried(stack, "new", tenant=customer), timeout=60, interval=0.05)
    assert len(stack.received[customer]) == 1


def test_an_endpoint_of_some_topics_does_not_claim_all_and_can_be_given_them(portal, stack, customer):
    stack.client.put_tenant(customer, topics=["invoices", "news"])
    subscribe(stack, customer, tenant=customer, topics=["invoices"])
    page = portal(customer)
    expect(rows(page, "Your endpoints")).to_contain_text("All of invoices")
    link(page, f"{stack.receiver_url}/{customer}").click()
    button(page, "Edit").click()
    expect(dialog(page)).to_contain_text("All, including new ones, of the topics that are ticked")
    page.get_by_label("Every topic").check()
    button(page, "Save").click()
    expect(page.locator("dl")).to_contain_text("TopicsAll, including new ones")
    button(page, "Edit").click()
    page.get_by_label("invoices").uncheck()
    button(page, "Save").click()
    expect(page.locator("dl")).to_contain_text("Topicsnews")
    assert not stack.client.subscriber(customer).all_topics


def test_only_types_that_can_arrive_are_offered(portal, visit, stack, customer):
    client = stack.client
    client.put_tenant(customer, topics=["invoices", "news"])
    for name, topic in {"invoice.paid": "invoices", "story.told": "news", "pay.sent": "payroll"}.items():
        client.put_event_type(name, "", {}, topic=topic)
    client.put_event_type("anywhere", "", {})
    page = portal(customer)
    button(page, "Add endpoint").click()
    page.get_by_label("Only those that I choose").check()
    offered = dialog(page).locator(".options label")
    expect(offered).to_have_text(["anywhere", "invoice.paid", "story.told"])
    page.get_by_label("invoice.paid").check()
    page.get_by_label("news").uncheck()
    expect(offered).to_have_text(["anywhere", "invoice.paid"])
    page.get_by_label("invoices").uncheck()
    expect(offered.last).to_contain_text("It does not arrive without the topic invoices.")
    close(page)
    link(page, "Event types").click()
    expect(page.locator("h2")).to_have_text(["anywhere", "invoice.paid", "story.told"])
    expect(visit("#/event-types").locator("section", has_text="pay.sent")).to_contain_text("topic payroll")


def test_a_type_that_reaches_one_endpoint_by_a_follow_is_offered_for_that_one_alone(portal, stack, customer):
    subscribe(stack, customer, tenant=customer)
    stack.client.follow(customer, "parcels", ["P-1"])
    stack.client.put_event_type("parcel.moved", "", {}, topic="parcels")
    stack.client.put_event_type("zebra.seen", "", {}, topic=customer)
    for page, opener, count in [
        (portal(customer), "Add endpoint", 0),
        (portal(customer, customer), "Edit", 1),
    ]:
        button(page, opener).click()
        page.get_by_label("Only those that I choose").check()
        expect(page.get_by_label("zebra.seen")).to_be_visible()
        expect(page.get_by_label("parcel.moved")).to_have_count(count)


def test_delete_counts_the_reminders_that_are_lost_and_promises_no_erasure(portal, stack, customer):
    subscribe(stack, customer, tenant=customer)
    for number, repeat in enumerate([None, None, {"unit": "hour"}]):
        stack.client.put_reminder(f"{customer}-{number}", FAR, "t", 1, subscriber=customer, repeat=repeat)
    page = portal(customer, customer)
    button(page, "Delete").click()
    expect(dialog(page)).to_contain_text("3 reminders scheduled for it will never be sent.")
    expect(dialog(page)).to_contain_text("This does not erase the record")


def test_a_reminder_is_not_shown_before_it_is_due(portal, stack, customer):
    subscribe(stack, customer, tenant=customer)
    tomorrow = datetime.now(UTC) + timedelta(days=1)
    put = stack.client.put_reminder(customer, tomorrow, "price.rises", {"to": 99}, subscriber=customer)
    page = portal(customer)
    page.goto(f"{page.url}endpoints/{customer}/reminders/{customer}?webhook={put.webhook_id}")
    expect(page.locator("main")).to_contain_text("There is no such event")
    assert "price.rises" not in page.content()


def test_a_read_only_link_sees_no_token_and_is_advised_no_button(portal, stack, customer):
    subscribe(stack, customer, 410, tenant=customer, url=f"{stack.receiver_url}/{customer}?token=sesame")
    for version in (1, 2):
        tried(stack, customer, version=version, tenant=customer)
    page = portal(customer, read_only=True)
    rows(page, "Your endpoints").get_by_role("link").first.click()
    expect(rows(page, "Waiting or failed")).to_have_count(2)
    for advice in ("Recover", "Enable it", "enable it"):
        assert advice not in page.locator("main").text_content()
    expect(page.locator("main")).to_contain_text("This link is read only")
    expect(title(page)).to_contain_text("?token=********")
    assert "sesame" not in page.content()


def test_the_failing_banner_gives_the_cause(portal, visit, stack, customer):
    subscribe(stack, customer, 404, tenant=customer)
    tried(stack, customer, tenant=customer)
    expect(portal(customer, customer).locator(".notice.bad")).to_contain_text(
        "Your endpoint answered 404. Check the path in the URL."
    )
    expect(visit(f"#/subscribers/{customer}").locator(".notice.bad")).to_contain_text("answered 404")


def test_a_secret_that_is_rotated_elsewhere_is_taken_off_the_page(portal, stack, customer):
    old = subscribe(stack, customer, tenant=customer).secret
    page = portal(customer, customer)
    button(page, "Show secret").click()
    expect(page.locator("pre")).to_have_text(old)
    new = stack.client.rotate_secret(customer).secret
    expect(page.locator("main")).to_contain_text("The secret has been changed since it was shown here.")
    assert old not in page.content()
    button(page, "Show secret").click()
    expect(page.locator("pre")).to_have_text(new)


def test_no_next_attempt_is_promised_to_a_disabled_endpoint(portal, visit, stack, customer):
    subscribe(stack, customer, 500, tenant=customer)
    run = tried(stack, customer, tenant=customer)
    page, none = portal(customer, customer), "None while the {} is disabled"
    confirm(page, "Disable", "Disable")
    expect(rows(page, "Waiting or failed")).to_contain_text(none.format("endpoint"))
    rows(page, "Waiting or failed").get_by_role("link").click()
    expect(page.locator("dl")).to_contain_text(none.format("endpoint"))
    expect(rows(visit(f"#/runs/{run}"), "Deliveries")).to_contain_text(none.format("subscriber"))


@pytest.mark.parametrize("width", [740, 800, 960])
def test_a_table_breaks_no_word_and_fits(portal, visit, stack, customer, width):
    subscribe(stack, customer, 401, tenant=customer)
    tried(stack, customer, "K" * 128, tenant=customer)
    tried(stack, customer, "SHP-20481", tenant=customer)
    page = portal(customer, customer, width=width)
    console = visit(f"#/subscribers/{customer}", viewport={"width": width, "height": 720})
    for one in (page, console):
        expect(one.locator("table")).to_have_count(2)
        assert one.evaluate(BROKEN_WORDS) == []
        for table in one.locator("table").all():
            assert table.evaluate("(one) => one.offsetWidth <= one.parentElement.clientWidth")
