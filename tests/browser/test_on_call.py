"""What the person on call does in the console: the runbook's recipes, the search, and the filters."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.steps import (
    button,
    dialog,
    failed,
    link,
    paused,
    rows,
    search,
    staged,
    subscribe,
    title,
    tried,
)
from tests.kit.sockets import eventually

TRACE = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"


@pytest.fixture(scope="module")
def stack():
    with staged() as stack:
        for name, status in {"acme": 404, "bolt": 200}.items():
            stack.client.put_tenant(name, topics=["orders"])
            subscribe(stack, f"{name}-hook", status, tenant=name, topics=["orders"])
        stack.missed = tried(stack, "orders", "A-1", tenant="acme", guarantee="at_most_once")
        tried(stack, "orders", "B-1", tenant="bolt")
        tried(stack, "orders", "B-2", tenant="bolt")
        eventually(lambda: stack.client.stats().total.attempts == 3)
        yield stack


def test_which_customers_are_failing(visit):
    page = visit()
    expect(page.get_by_role("region", name="Statistics")).to_contain_text("66.6% of attempts accepted")
    expect(page.locator("canvas")).to_have_count(4)
    link(page, "By tenant").click()
    expect(rows(page, "Most failures").locator("td")).to_have_text(
        ["acme", "1", "1", "The receiver answered 404"]
    )

    page.get_by_role("slider", name="Why attempts failed").press("Enter")
    expect(page.locator("main")).to_contain_text("Whose attempts?")
    link(rows(page, "Most failures"), "1").click()
    expect(rows(page, "Attempts")).to_have_text([re.compile("A-1 v1.*acme-hook.*answered 404")])
    expect(page.locator(".chips")).to_contain_text("Only until")


def test_a_click_on_a_bar_leads_to_its_attempts_and_only_a_chart_loads_the_library(visit):
    page = visit("#/runs")
    expect(rows(page, "Runs").first).to_be_visible()
    assert not page.evaluate("performance.getEntries().some((one) => one.name.includes('uplot'))")
    search(page, "bolt")
    link(page, "30 days").click()
    expect(page.locator(".when").first).to_have_text("In all")
    page.get_by_text("The charts as a table").click()
    expect(rows(page, "Statistics").first).to_contain_text("(UTC)")
    area = page.locator(".u-over").first
    area.click(position={"x": area.bounding_box()["width"] - 3, "y": 50})
    expect(rows(page, "Attempts").locator("td:first-child a")).to_have_text(["B-2 v1", "B-1 v1"])
    link(page, "Failed").click()
    expect(page.locator(".empty")).to_have_text("No attempt passes these filters.")


def test_a_range_with_too_much_to_count_gives_way_to_a_shorter_one(portal):
    page, steps = portal("bolt"), []
    expect(page.locator("canvas").first).to_be_visible()
    cause = "the range has over 2,000 deliveries of wide runs, which are read one by one; shorten it"

    def refuse_hours(route):
        steps.append(route.request.url.rpartition("step=")[2])
        if steps[-1] == "minute":
            return route.fallback()
        return route.fulfill(status=422, json={"errors": [{"field": "since", "cause": cause}]})

    page.route("**/v1/stats?*", refuse_hours)
    link(page, "7 days").click()
    expect(page.locator(".notice")).to_have_text(
        "The last 7 days have too much to count, so this shows the last 6 hours."
    )
    expect(link(page, "6 hours")).to_have_attribute("aria-current", "true")
    expect(page.locator(".totals")).to_contain_text("100% of attempts delivered")
    with page.expect_response("**/v1/stats?*"):
        page.evaluate("dispatchEvent(new Event('changed'))")
    assert steps == ["hour", "hour", "minute", "minute"]


def test_a_customer_never_got_this_webhook(visit, stack):
    page = visit("#/jobs")
    search(page, f' "webhook-id: {stack.client.delivery(stack.missed, "acme-hook").webhook_id}" ')
    for customer, said in {"acne": "No tenant or subscriber has", "bolt": "No delivery to bolt has"}.items():
        page.get_by_label("Tenant or subscriber").fill(customer)
        page.keyboard.press("Enter")
        expect(page.locator("main")).to_contain_text(said)
    page.get_by_label("Tenant or subscriber").fill("acme")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Attempt 1: The receiver answered 404")).to_be_visible()
    stack.answers["acme-hook"] = 200
    button(page, "Redrive").click()
    button(dialog(page), "Redrive 1 delivery").click()
    expect(title(page)).to_contain_text("accepted")


def test_we_published_bad_events(visit, stack):
    client = stack.client
    subscribe(stack, "prices")
    with paused(stack):
        runs = [client.publish("prices", f"P-{n}", 1, "price.wrong", {}).id for n in range(3)]
        good = client.publish("prices", "P-9", 1, "price.right", {}).id
        page = visit("#/runs?type=price.wrong")
        expect(rows(page, "Runs")).to_have_count(3)
        button(page, "Cancel events").click()
        expect(dialog(page)).to_contain_text("This takes 3 events")
        dialog(page).get_by_label("Topic").press("Enter")
        expect(button(page, "Cancel 3 events")).to_be_enabled()
        assert not any(client.run(one).cancelled for one in runs)

        def lose_the_answer(route):
            route.fetch()
            route.abort()

        page.route("**/v1/jobs", lose_the_answer, times=1)
        button(page, "Cancel 3 events").click()
        expect(dialog(page)).to_contain_text("It may have been done all the same")
        button(page, "Cancel 3 events").click()
        expect(dialog(page)).to_contain_text("3 of 3 events cancelled")
        link(page, "Open the job").click()
        expect(title(page)).to_have_text("Cancel job finished")
        link(page, "← Jobs").click()
        expect(rows(page, "Jobs").filter(has_text="price.wrong")).to_have_count(1)
    client.wait(good, timeout=20, interval=0.05)
    assert len(stack.received["prices"]) == 1


def test_a_job_too_large_to_count_starts_only_if_that_is_ticked(visit):
    page = visit("#/runs?topic=vast")
    refusal = {"errors": [{"field": "since", "cause": "takes in too many runs to count in one request"}]}
    page.route("**/v1/jobs", lambda route: route.fulfill(status=422, json=refusal), times=1)
    button(page, "Cancel events").click()
    expect(dialog(page)).to_contain_text("There are too many to count.")
    expect(button(page, "Cancel")).to_be_disabled()
    page.get_by_label("Cancel them all, without a count").check()
    button(page, "Cancel").click()
    expect(link(page, "Open the job")).to_be_visible()


def test_send_a_new_endpoint_its_history(visit, stack):
    subscribe(stack, "bolt-new", tenant="bolt", topics=["orders"])
    page = visit("#/subscribers/bolt-new")
    button(page, "Send history").click()
    page.get_by_label("Until, or blank").fill("2020-01-01T00:00")
    expect(dialog(page).get_by_role("alert")).to_contain_text("The end must be after")
    page.get_by_label("Until, or blank").fill("")
    button(page, "Send 2 events").click()
    expect(dialog(page)).to_contain_text("2 of 2 events queued")
    eventually(lambda: len(stack.received["bolt-new"]) == 2)


def test_a_redrive_by_a_filter_can_be_stopped_and_started_again(visit, stack):
    subscribe(stack, "stock", 404)
    failed(stack, "stock")
    stack.answers["stock"] = 200
    page = visit("#/runs?topic=stock&has_failures=true")

    def start():
        button(page, "Redrive events").click()
        button(page, "Redrive 1 delivery").click()
        link(page, "Open the job").click()

    with paused(stack):
        start()
        button(page, "Stop").click()
        button(dialog(page), "Stop").click()
        expect(title(page)).to_have_text("Redrive job stopped")
    page.go_back()
    start()
    expect(page.locator("main")).to_contain_text("1 of 1 delivery redriven")
    eventually(lambda: len(stack.received["stock"]) == 2)


def test_a_customer_sees_its_figures_and_sends_a_new_endpoint_its_history(portal, stack, customer):
    subscribe(stack, f"{customer}-old", tenant=customer, topics=[customer])
    tried(stack, customer, "C-1", tenant=customer)
    eventually(lambda: stack.client.stats(tenant=customer).total.attempts)
    page = portal(customer)
    expect(page.locator(".totals")).to_contain_text("100% of attempts delivered1 attempt")
    page.get_by_role("slider", name="Outcomes").press("Enter")
    expect(rows(page, "Attempts")).to_have_text([re.compile(f"C-1.*{customer}-old.*delivered")])

    link(page, "Endpoints").click()
    button(page, "Add endpoint").click()
    page.get_by_label("URL").fill(f"{stack.receiver_url}/fresh")
    page.get_by_label("Description").fill("The <b>new</b> warehouse")
    button(dialog(page), "Add endpoint").click()
    link(page, "Open the endpoint").click()
    expect(page.locator("dl")).to_contain_text("The <b>new</b> warehouse")
    expect(page.locator("main")).to_contain_text("Nothing was sent in the last 24 hours")
    button(page, "Send history").click()
    button(page, "Send 1 event").click()
    eventually(lambda: page.wait_for_timeout(10) or stack.received["fresh"])


def test_one_box_finds_every_kind_of_id_and_keeps_a_secret_out_of_the_address(visit, stack):
    client = stack.client
    key = client.create_key("Deploys", "admin")
    client.put_reminder("renewal 7", "2090-01-01T00:00:00Z", "t", 1, subscriber="bolt-hook")
    client.put_tenant("gone")
    places = {
        f"“{stack.missed}”": "A-1 v1",
        " 'renewal 7' ": "renewal 7",
        "`bolt-hook`": "bolt-hook",
        "B-2": "Runs",
        client.erase_tenant("gone").id: "Erasure",
        client.redrive_subscriber("bolt-hook").id: "Redrive job",
        client.start_job("cancel", "2026-01-01T00:00:00Z", topic="none").id: "Cancel job",
    }
    page = visit("#/tenants")
    for text, heading in places.items():
        search(page, text)
        expect(title(page)).to_have_text(re.compile(f"^{heading}"))
        page.go_back()
        expect(title(page)).to_have_text("Tenants")
    search(page, "no/such thing")
    expect(page.locator(".empty")).to_contain_text("Nothing has the id or the key “no/such thing”")
    search(page, key.key)
    expect(rows(page, "Found").first).to_have_text("API keyDeploys")
    assert page.url.endswith(f"?q={key.id}")


def test_a_description_and_metadata_are_edited_and_the_audit_log_finds_who_did_it(visit, stack):
    key = stack.client.create_key("Support desk", "admin")
    page = visit("#/subscribers/bolt-hook", key=key.key)
    button(page, "Describe").click()
    page.get_by_label("Description").fill("Their warehouse")
    page.get_by_label("Metadata").fill("plan: gold")
    button(page, "Save").click()
    expect(dialog(page).get_by_role("alert")).to_contain_text("must be JSON")
    page.get_by_label("Metadata").fill('{"plan": "gold"}')
    button(page, "Save").click()
    expect(page.locator("dl")).to_contain_text(re.compile("Their warehouse.*plan: gold"))

    link(page, "Audit").click()
    page.get_by_label("Action", exact=True).fill("Put subscriber")
    page.get_by_label("Key id").fill(key.id)
    page.get_by_label("Since", exact=True).fill("2026-01-01T00:00")
    button(page, "Filter").click()
    expect(rows(page, "Entries")).to_have_text([re.compile("put subscriberbolt-hookSupport desk")])
    assert "since=2025-12-31T23%3A00" in page.url

    search(page, stack.client.publish("traced", "T-1", 1, "t", {}, traceparent=TRACE).id)
    expect(page.locator("dl")).to_contain_text(TRACE)
