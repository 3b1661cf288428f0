"""An operator finds what happened, and is told why when there is nothing to show."""

import pytest
from playwright.sync_api import expect

from tests.browser.steps import button, confirm, failed, link, paused, rows, staged, subscribe, title, tried
from tests.kit.sockets import eventually


@pytest.fixture(scope="module")
def stack():
    with staged() as stack:
        for name in ("acme", "bolt"):
            stack.client.put_tenant(name, topics=["news"])
            subscribe(stack, f"{name}-hook", tenant=name, topics=["news"])
            tried(stack, "news", f"for-{name}", tenant=name)
        stack.broadcast = tried(stack, "news", "for-all", broadcast=True)
        for number in range(12):
            subscribe(stack, f"w{number:02d}", 404 if number else 200, topics=["wide"])
        stack.wide = failed(stack, "wide")
        yield stack


def search(page, label, text):
    page.get_by_role("searchbox", name=label, exact=True).fill(text)
    page.keyboard.press("Enter")


@pytest.mark.parametrize(("label", "text"), [("Tenant", "acme"), ("Subscriber", "acme-hook")])
def test_runs_are_found_by_whom_they_went_to_with_the_broadcasts(visit, label, text):
    page = visit("#/runs")
    search(page, label, text)
    expect(rows(page, "Runs").locator("td:first-child")).to_have_text(["for-all v1", "for-acme v1"])


def test_a_tenants_runs_have_the_broadcasts_that_reached_it(visit):
    page = visit("#/tenants/bolt")
    link(page, "Its runs").click()
    expect(rows(page, "Runs").locator("td:first-child")).to_have_text(["for-all v1", "for-bolt v1"])


def test_subscribers_and_reminders_are_found_by_their_tenant(visit, stack):
    for name in ("acme", "bolt"):
        stack.client.put_reminder(f"{name}-r", "2090-01-01T00:00:00Z", "t", 1, subscriber=f"{name}-hook")
    page = visit()
    for name, found in {"Subscribers": "bolt-hook", "Reminders": "bolt-r"}.items():
        link(page, name).click()
        expect(title(page)).to_have_text(name)
        search(page, "Tenant", "bolt")
        expect(rows(page, name).locator("td:first-child")).to_have_text([found])


def test_a_delivery_names_its_tenant_and_its_url(visit, stack):
    page, url = visit(f"#/runs/{stack.broadcast}"), f"{stack.receiver_url}/acme-hook"
    expect(rows(page, "Deliveries").first).to_contain_text(f"acme{url}")
    link(page, "acme-hook").click()
    expect(page.locator("dl")).to_contain_text(f"URL{url}Tenantacme")


@pytest.mark.parametrize(
    ("role", "tenant", "address", "said"),
    [
        ("operate", None, "audit", "needs a key with the role admin, and yours has the role operate"),
        ("read", "acme", "tenants/acme", "this page is not for a tenant's key"),
    ],
)
def test_a_key_without_the_right_is_told_which_it_needs(visit, stack, role, tenant, address, said):
    page = visit(f"#/{address}", key=stack.client.create_key("k", role, tenant=tenant).key)
    expect(page.locator("main")).to_contain_text(said)


def test_a_colleague_of_another_role_gets_the_same_page_of_a_list(visit, stack):
    for number in range(30):
        subscribe(stack, f"p{number:02d}", topics=["paged"])
    page = visit(f"#/runs/{tried(stack, 'paged')}")
    link(page, "Next page").click()
    expect(rows(page, "Deliveries")).to_have_count(5)
    colleague = visit(page.url.removeprefix(stack.console), key=stack.client.create_key("k", "read").key)
    expect(rows(colleague, "Deliveries").first).to_contain_text("p25")


def test_a_filter_by_reason_is_said_in_words(visit, stack):
    page = visit(f"#/runs/{stack.wide}?state=failed&reason=http_404")
    expect(page.locator(".chips")).to_contain_text("The receiver answered 404")
    assert "http_404" not in page.locator("main").text_content()


def test_on_a_phone_a_search_brings_its_result_on_screen(visit, stack):
    page = visit(f"#/runs/{stack.wide}", viewport={"width": 360, "height": 500})
    expect(page.locator(".loading")).to_have_count(0)
    box = page.get_by_role("searchbox", name="Subscriber id")
    box.fill("w07")
    box.evaluate("(one) => one.scrollIntoView({ block: 'end' })")
    page.keyboard.press("Enter")
    expect(rows(page, "Deliveries")).to_have_count(1)
    expect(rows(page, "Deliveries")).to_be_in_viewport(ratio=0.9)
    expect(box).to_be_focused()


def test_a_second_export_runs_beside_the_first(visit, stack):
    page, held, saved = visit(f"#/runs/{stack.wide}"), [], []
    page.route("**/deliveries?*limit=500*", lambda route: held.append(route))
    page.on("download", lambda download: saved.append(download.suggested_filename))
    button(page, "Export all as CSV").click()
    link(page, "Failed").click()
    button(page, "Export this list as CSV").click()
    expect(button(page, "Stop export")).to_have_count(2)
    eventually(lambda: page.wait_for_timeout(10) or len(held) == 2)
    for route in held:
        route.continue_()
    eventually(lambda: page.wait_for_timeout(10) or len(saved) == 2)
    assert sorted(saved) == ["k-v1-failed.csv", "k-v1.csv"]


def test_a_run_that_is_cancelled_in_a_pause_shows_nothing_pending(visit, stack):
    subscribe(stack, "stopped", 500)
    page = visit(f"#/runs/{tried(stack, 'stopped')}")
    with paused(stack):
        confirm(page, "Cancel run", "Cancel 1 delivery")
        expect(rows(page, "Deliveries").locator(".badge")).to_have_text(["cancelled"])
        expect(title(page)).not_to_contain_text("running")


def test_what_was_erased_says_so(visit, stack):
    client = stack.client
    subscribe(stack, "forgotten")
    client.put_tenant("gone")
    erasures = [client.erase_subscriber("forgotten").id, client.erase_tenant("gone").id]
    page = visit()
    eventually(lambda: all(client.erasure(one).state == "finished" for one in erasures))
    for kind, name in {"tenant": "gone", "subscriber": "forgotten"}.items():
        page.goto(f"{stack.console}#/{kind}s/{name}")
        expect(page.locator("main > .notice")).to_contain_text(f"The {kind} that had this id was erased")


def test_the_first_screen_of_a_thousand_disabled_subscribers_takes_one_request_for_each_health(visit, stack):
    stack.client.put_tenant("dormant", topics=["dormant"])
    fields = {"url": stack.receiver_url, "tenant": "dormant", "status": "disabled"}
    for start in (0, 500):
        stack.client.put_subscribers(
            {"id": f"d{number:03d}", **fields} for number in range(start, start + 500)
        )
    page, asked = visit(), []
    page.on("request", lambda request: "tenant=dormant" in request.url and asked.append(request.url))
    page.goto(f"{stack.console}#/subscribers?tenant=dormant")
    expect(rows(page, "Subscribers")).to_have_count(50)
    assert len(set(asked)) == 3
