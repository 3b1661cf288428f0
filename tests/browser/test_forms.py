"""A form keeps what was typed, says which field is wrong, and changes no value."""

import httpx
import pytest
from playwright.sync_api import expect

from tests.browser.steps import box, button, close, dialog, link, rows, staged, subscribe


@pytest.fixture(scope="module")
def stack():
    with staged() as stack:
        subscribe(stack, "billing")
        yield stack


def new_reminder(page, **fields):
    button(page, "New reminder").click()
    given = {"Id": "new", "Subscriber": "billing", "Type": "t", "Time": "2090-01-01T09:00"} | fields
    for label, value in given.items():
        box(page, label).fill(value)


def test_an_example_is_shown_as_it_was_written(portal, stack, customer):
    example = r'{"id":1234567890123456789,"2":1.10,"1":[1e400,{},[]],"text":"a \"b\": [1, 2]"}'
    httpx.put(
        f"{stack.env['HOOKLEDGER_URL']}/v1/event-types/exact",
        content=f'{{"description":"","example":{example},"schema":{{"maximum":9223372036854775807}}}}',
        headers={"authorization": f"Bearer {stack.env['HOOKLEDGER_API_KEY']}"},
        trust_env=False,
    ).raise_for_status()
    page = portal(customer)
    link(page, "Event types").click()
    expect(page.locator("pre")).to_have_count(2)
    assert page.locator("pre").all_text_contents() == [
        '{\n  "id": 1234567890123456789,\n  "2": 1.10,\n  "1": [\n    1e400,\n    {},\n    []\n  ],\n'
        '  "text": "a \\"b\\": [1, 2]"\n}',
        '{\n  "maximum": 9223372036854775807\n}',
    ]


def test_commas_separate_topics_but_do_not_split_one_that_is_stored(visit, stack):
    stack.client.put_tenant("commas", topics=["a, b"])
    page = visit("#/tenants/commas")
    button(page, "Edit").click()
    page.get_by_label("Topics").fill("a, b\ninvoices, news;news,")
    expect(dialog(page).locator("code")).to_have_text(["a, b", "invoices", "news"])
    expect(dialog(page)).to_contain_text("take all its topics gain invoices, news.")
    button(page, "Save").click()
    expect(dialog(page)).to_have_count(0)
    assert stack.client.tenant("commas").topics == ["a, b", "invoices", "news"]


@pytest.mark.parametrize(
    ("label", "value", "said"),
    [
        ("Id", "x" * 129, "The id must have at most 128 characters."),
        ("Type", "x" * 129, "The type must have at most 128 characters."),
        ("Subscriber", "nobody", "No subscriber has that id."),
        ("Zone", "Berlin", "The zone must be named after a place, such as Europe/Berlin."),
    ],
    ids=["id", "type", "subscriber", "zone"],
)
def test_a_refusal_names_its_field_and_goes_to_it(visit, label, value, said):
    page = visit("#/reminders")
    new_reminder(page, **{label: value})
    button(dialog(page), "Create").click()
    expect(page.get_by_role("alert")).to_have_text(said)
    expect(box(page, label)).to_be_focused()
    expect(box(page, label)).to_have_attribute("aria-invalid", "true")


def test_a_refusal_says_which_of_the_topics_is_wrong(visit):
    page = visit("#/tenants")
    button(page, "Add tenant").click()
    box(page, "Id").fill("starred")
    page.get_by_label("Topics").fill("orders\nall*")
    button(dialog(page), "Add tenant").click()
    expect(page.get_by_role("alert")).to_contain_text("Topic 2 must not contain a star")


def test_an_id_that_is_taken_leaves_the_form_to_be_corrected(visit, stack):
    stack.client.put_tenant("taken")
    stack.client.put_reminder("taken", "2090-01-01T00:00:00Z", "t", 1, subscriber="billing")
    page = visit("#/reminders")
    new_reminder(page, Id="taken", Data='{"typed": true}')
    button(dialog(page), "Create").click()
    expect(dialog(page)).to_contain_text("a reminder has this id already")
    box(page, "Id").fill("free")
    button(dialog(page), "Create").click()
    expect(page.locator("pre")).to_contain_text('"typed"')
    link(page, "Tenants").click()
    button(page, "Add tenant").click()
    box(page, "Id").fill("taken")
    page.get_by_label("Name").fill("Typed Ltd")
    button(dialog(page), "Add tenant").click()
    expect(dialog(page)).to_contain_text("taken exists already")
    box(page, "Id").fill("free")
    button(dialog(page), "Add tenant").click()
    expect(page.locator("dl")).to_contain_text("Typed Ltd")
    assert stack.client.reminder("taken").data == 1


def test_a_wrong_header_is_explained_to_a_person(portal, stack, customer):
    page = portal(customer)
    button(page, "Add endpoint").click()
    box(page, "URL").fill(f"{stack.receiver_url}/headers")
    button(page, "Add a header").click()
    for name, value, said in [
        ("X Token:", "t", "A header's name can have up to 128 letters, digits and hyphens, and no space"),
        ("Host", "t", "The header Host is set by the sender. Choose another name."),
        ("X-Token", "é", "The value of the header X-Token can have only unaccented letters"),
        ("X-Token", "********", "Type the real value of the header X-Token"),
    ]:
        box(page, "Name of header 1").fill(name)
        box(page, "Value of header 1").fill(value)
        button(dialog(page), "Add endpoint").click()
        expect(page.get_by_role("alert")).to_contain_text(said)


def test_the_focus_goes_to_the_header_that_is_to_be_typed(portal, stack, customer):
    subscribe(stack, customer, tenant=customer, headers={"X-Token": "t"})
    page = portal(customer, customer)
    button(page, "Edit").click()
    button(page, "Replace the headers").press("Enter")
    expect(box(page, "Value of header 1")).to_be_focused()
    button(page, "Add a header").press("Enter")
    expect(box(page, "Name of header 2")).to_be_focused()


def test_a_url_is_used_twice_only_if_that_is_ticked(portal, stack, customer):
    stack.client.put_tenant(customer, max_subscribers=5)
    page, url = portal(customer), f"{stack.receiver_url}/{customer}"
    button(page, "Add endpoint").click()
    box(page, "URL").fill(url.replace("http", "HTTP"))
    expect(dialog(page).locator(".loading")).to_have_count(0)
    subscribe(stack, customer, tenant=customer)  # by somebody else, meanwhile
    button(dialog(page), "Add endpoint").press("Enter")
    expect(dialog(page)).to_contain_text("You have an endpoint with this URL already.")
    assert len(list(stack.client.subscribers(tenant=customer))) == 1
    box(page, "URL").fill(url)
    page.get_by_label("Use it for both").check()
    button(dialog(page), "Add endpoint").click()
    expect(button(page, "Copy secret")).to_be_visible()
    close(page)
    expect(rows(page, "Your endpoints")).to_have_count(2)

    subscribe(stack, f"{customer}-b", tenant=customer)
    page = portal(customer, f"{customer}-b")
    button(page, "Edit").click()
    box(page, "URL").fill(url)
    expect(button(page, "Save")).to_be_disabled()


def test_a_link_is_made_though_the_tenant_is_renamed_under_the_dialog(visit, stack, customer):
    page = visit(f"#/tenants/{customer}")
    button(page, "Portal link").click()
    stack.client.put_tenant(customer, name="Renamed")
    button(page, "Make link").press("Enter")
    expect(dialog(page).locator("pre")).to_contain_text("/portal/#key=")
