"""Every view and its dialogs, wide and narrow, light and dark. SCREENSHOTS names a folder to save them in."""

from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from tests.browser.conftest import HOSTILE_ID
from tests.browser.steps import button, close, expect_to_look_right, title

pytestmark = pytest.mark.parametrize(
    ("width", "scheme"), [(1200, "light"), (360, "dark"), (1200, "dark"), (360, "light"), (800, "light")]
)


@pytest.fixture(scope="module")
def customers_run(stack):
    client = stack.client
    for name in ("shipment.created", "shipment.updated"):
        client.put_event_type(
            name, "Something happened to a shipment.", {"status": "delivered"}, schema={"type": "object"}
        )
    client.put_tenant("acme", name="Acme Freight", topics=["shipments"])
    client.create_key("Acme's integration", "read", tenant="acme")
    for name, path in {"acme-1": "tracking", "acme-2": "down-3"}.items():
        client.put_subscriber(
            name,
            url=f"{stack.receiver_url}/{path}",
            topics=["shipments"],
            tenant="acme",
            headers={"X-Token": "t"},
        )
    client.put_reminder("trial", "2090-01-01T00:00:00Z", "trial.ending", {}, subscriber="acme-1")
    run = client.publish("shipments", "SHP-7", 1, "shipment.updated", {"status": "delivered"}, tenant="acme")
    return client.wait(run.id, timeout=60, interval=0.05).id


def look_at(page, views, prefix, width, scheme, once_shown="h1"):
    """Takes each view's address, and the buttons whose dialogs are to be looked at too."""

    def check(name):
        expect_to_look_right(page, f"{prefix}-{name}-{width}-{scheme}")

    for name, (address, *buttons) in views.items():
        page.goto(f"{page.url.partition('#')[0]}#/{address}")
        page.reload()
        expect(page.locator(once_shown)).to_be_visible()
        check(name)
        for label in buttons:
            button(page, label).click()
            check(f"{name}-{label.replace(' ', '-')}")
            close(page)


def test_the_console_fits_the_screen_and_passes_the_accessibility_rules(
    visit, stack, customers_run, width, scheme
):
    views = {
        "overview": [""],
        "runs": ["runs?topic=shipments"],
        "run": [f"runs/{stack.run}?state=failed", "Redrive"],
        "small-run": [f"runs/{customers_run}"],
        "delivery": [f"runs/{stack.run}/down-3"],
        "subscribers": ["subscribers"],
        "subscriber": ["subscribers/down-3"],
        "reminders": ["reminders", "New reminder"],
        "reminder": [f"reminders/{quote(HOSTILE_ID, safe='')}", "Move"],
        "tenants": ["tenants"],
        "tenant": ["tenants/acme", "Edit"],
        "keys": ["keys", "Make key"],
        "audit": ["audit"],
        "whose-attempts": ["attempts"],
        "attempts": ["attempts?tenant=acme&since=2026-01-01T00:00:00Z"],
        "jobs": ["jobs", "Cancel events", "Redrive events"],
        "search": [f"search?q=msg_{'0' * 32}&customer=acme"],
    }
    page = visit(viewport={"width": width, "height": 800}, color_scheme=scheme, bypass_csp=True)  # for axe
    look_at(page, views, "console", width, scheme)


def test_the_portal_does_too(new_tab, stack, customers_run, width, scheme):
    views = {
        "endpoints": ["", "Add endpoint"],
        "endpoint": ["endpoints/acme-2", "Edit", "Recover", "Send history", "Send test event", "Delete"],
        "event": [f"endpoints/acme-2/events/{customers_run}"],
        "attempts": ["attempts"],
        "event-types": ["event-types"],
        "verifying": ["verifying"],
    }
    page = new_tab(viewport={"width": width, "height": 800}, color_scheme=scheme, bypass_csp=True)
    page.goto(stack.client.portal_link("acme").url)
    expect(title(page)).to_be_visible()
    look_at(page, views, "portal", width, scheme)
