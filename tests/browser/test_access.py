"""Tenants, keys and the audit log in the console, and what it offers to each role."""

import pytest
from playwright.sync_api import expect

from hookledger import ApiError, Client
from tests.browser.steps import button, close, confirm, dialog, link, rows, staged, subscribe, title, tried

EVERYDAY = ["Overview", "Runs", "Subscribers", "Reminders", "Attempts", "Jobs"]


@pytest.fixture(scope="module")
def stack():
    with staged() as stack:
        stack.client.put_tenant("acme", topics=["a"])
        subscribe(stack, "a", 500, tenant="acme")
        stack.run = tried(stack, "a", tenant="acme")
        stack.client.put_reminder("r", "2090-01-01T00:00:00Z", "t", 1, subscriber="a")
        yield stack


def test_a_tenant_is_added_edited_given_a_link_and_erased(visit, new_tab, stack):
    page = visit("#/tenants")
    button(page, "Add tenant").click()
    page.get_by_label("Id", exact=True).fill("bolt")
    page.get_by_label("Name").fill("Bolt Ltd")
    page.get_by_label("Topics").fill("orders\n invoices \n")
    button(dialog(page), "Add tenant").click()
    expect(page.locator("dl")).to_contain_text("orders, invoices")
    button(page, "Edit").click()
    page.get_by_label("Topics").fill("orders")
    expect(dialog(page)).to_contain_text("All its subscribers lose invoices.")
    button(page, "Save").click()
    expect(dialog(page)).to_have_count(0)
    assert stack.client.tenant("bolt").topics == ["orders"]

    confirm(page, "Portal link", "Make link")
    portal = new_tab()
    portal.goto(dialog(page).locator("pre").text_content())
    expect(portal.locator("header")).to_contain_text("Bolt Ltd")
    close(page)

    button(page, "Erase").click()
    expect(button(page, "Erase for good")).to_be_disabled()
    page.get_by_label("The tenant's id").fill("bolt")
    button(page, "Erase for good").click()
    expect(title(portal)).to_have_text("This link no longer works")
    expect(page.locator("section", has_text="Erasures")).to_contain_text("finished", timeout=60_000)


def test_adding_a_tenant_does_not_overwrite_one(visit, stack):
    page = visit("#/tenants")
    button(page, "Add tenant").click()
    page.get_by_label("Id", exact=True).fill("acme")
    button(dialog(page), "Add tenant").click()
    expect(dialog(page)).to_contain_text("Nothing was changed, as acme exists already.")
    assert stack.client.tenant("acme").topics == ["a"]


def test_a_key_is_made_shown_once_revoked_and_audited(visit, stack):
    page = visit("#/keys")
    button(page, "Make key").click()
    page.get_by_label("Name").fill("billing")
    page.get_by_role("radio", name="read:").check()
    button(dialog(page), "Make key").click()
    key = dialog(page).locator("pre").text_content()
    close(page)
    reader = visit(key=key)
    row = rows(page, "Keys").filter(has_text="billing")
    expect(row).to_contain_text("read")
    assert key not in page.content()
    button(row, "Revoke").click()
    button(dialog(page), "Revoke").click()
    expect(reader.get_by_role("alert")).to_have_text("This key was revoked.")
    with Client(stack.env["HOOKLEDGER_URL"], key) as client, pytest.raises(ApiError, match="revoked"):
        client.whoami()
    link(page, "Audit").click()
    expect(rows(page, "Entries").first).to_contain_text(f"revoke keykey_{key.split('_')[1]}stack")


@pytest.mark.parametrize(
    ("role", "tenant", "sections", "offered"),
    [
        ("read", None, ["Tenants", "Event types"], set()),
        ("read", "acme", ["Event types"], set()),
        (
            "operate",
            "acme",
            ["Event types"],
            {
                "Redrive",
                "Skip",
                "Send history",
                "Send test event",
                "Describe",
                "Destination",
                "Disable",
                "Show secret",
                "Rotate secret",
            },
        ),
        (
            "operate",
            None,
            ["Tenants", "Event types"],
            {
                "Redrive",
                "Skip",
                "Send test event",
                "Disable",
                "Show secret",
                "Rotate secret",
                "Send history",
                "Describe",
                "Destination",
                "Pause",
                "Cancel run",
                "Move",
                "Cancel reminder",
                "Add tenant",
                "Portal link",
                "Edit",
            },
        ),
    ],
)
def test_the_console_offers_only_what_the_role_allows(visit, stack, role, tenant, sections, offered):
    page, refused, found = visit(key=stack.client.create_key("k", role, tenant=tenant).key), [], set()
    page.on("response", lambda response: response.status == 403 and refused.append(response.url))
    expect(page.get_by_label("Sections").get_by_role("link")).to_have_text(EVERYDAY + sections)
    run = f"runs/{stack.run}"
    for address in ("", run, f"{run}/a", "subscribers/a", "reminders/r", "tenants", "tenants/acme", "keys"):
        page.goto(f"{stack.console}#/{address}")
        page.reload()
        expect(title(page)).to_be_visible()
        expect(page.locator(".loading")).to_have_count(0)
        found |= set(page.locator("main").get_by_role("button").all_text_contents())
    assert (found - {"Find", "Copy payload", "Export all as CSV"}, refused) == (offered, [])


def test_a_key_that_cannot_read_is_told_so(visit, stack):
    page = visit(sign_in=False)
    page.get_by_label("API key").fill(stack.client.create_key("k", "publish").key)
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("has the role publish")
