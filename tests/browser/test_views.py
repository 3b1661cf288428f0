"""What the views count, show and say, and getting about among them."""

import csv
import io
import re

import pytest
from playwright.sync_api import expect

from hookledger.local.server import HttpResponse
from tests.browser.steps import (
    button,
    dialog,
    failed,
    link,
    rows,
    staged,
    subscribe,
    title,
    tried,
)

SMALL = {"viewport": {"width": 1100, "height": 500}}


@pytest.fixture(scope="module")
def stack():
    """Three chunks of 20. The first has three 404s, two 400s and two 500s, and the second has twelve 500s."""
    with staged(HOOKLEDGER_CHUNK_SIZE="20") as stack:
        statuses = [404] * 3 + [400] * 2 + [500] * 2 + [200] * 13 + [500] * 12 + [200] * 28
        for number, status in enumerate(statuses):
            subscribe(stack, f"w{number:02d}", status, topics=["wide"])
        stack.final, stack.retrying = failed(stack, "wide", "SHP 1/2"), tried(stack, "wide", "SHP-3")
        yield stack


def exported(download):
    return [row[0] for row in csv.reader(io.StringIO(download.value.path().read_text("utf-8-sig")))][1:]


def test_every_number_on_a_run_opens_as_many_deliveries_and_brings_them_on_screen(visit, stack):
    page = visit(f"#/runs/{stack.final}", **SMALL)
    numbers = page.locator(".pair, .counts").get_by_role("link", name=re.compile(r"^\d+"))
    expect(numbers).to_have_text(
        [
            "60 in all",
            " 41 accepted",
            " 0 pending",
            " 5 failed",
            " 14 unknown",
            " 0 skipped",
            "12 unknown",
            "5 failed",
            "2 unknown",
            "14",
            "3",
            "2",
        ]
    )
    for number in numbers.all()[1:]:
        count = int(number.text_content().split()[0])
        number.click()
        region = page.get_by_role("region", name="Deliveries")
        expect(region).to_be_focused()
        expect(region.locator(".loading")).to_have_count(0)
        expect(rows(page, "Deliveries")).to_have_count(min(count, 25))
        expect(region.locator("tbody tr, .empty").first).to_be_in_viewport()


def test_a_chunk_that_is_retrying_is_marked(visit, stack):
    page = visit(f"#/runs/{stack.retrying}")
    expect(page.locator(".chunks a")).to_have_class(
        [re.compile("hurt"), re.compile("hurt"), re.compile("done *$")]
    )
    expect(page.locator(".plain li").first).to_have_text("Chunk 1: 12 pending")


def test_an_export_has_what_the_list_shows_is_named_for_it_and_outlasts_clicks(visit, stack):
    page, held = visit(f"#/runs/{stack.final}?chunk=0&state=unknown"), []
    expect(rows(page, "Deliveries")).to_have_count(2)
    page.route("**/deliveries?*limit=500*", lambda route: held.append(route))
    button(page, "Export this list as CSV").dblclick()
    link(page, "w05").click()
    expect(title(page)).to_contain_text("Delivery to w05")
    expect(button(page, "Stop export")).to_be_visible()
    with page.expect_download() as download:
        (only,) = held
        only.continue_()
    assert (download.value.suggested_filename, exported(download)) == (
        "SHP_1_2-v1-unknown-chunk-0.csv",
        ["w05", "w06"],
    )
    expect(page.locator(".toast")).to_contain_text("Exported 2 rows")

    page.go_back()
    button(page, "Export this list as CSV").click()
    button(page, "Stop export").click()
    expect(page.locator(".toast")).to_contain_text("no file was saved")


def test_a_small_run_shows_its_payload_and_deliveries_and_no_map(visit, stack):
    subscribe(stack, "few")
    page = visit(f"#/runs/{tried(stack, 'few', version=7)}")
    expect(page.locator("pre")).to_contain_text('"data":{"n":7}')
    expect(rows(page, "Deliveries")).to_have_count(1)
    assert "chunk" not in page.locator("main").text_content().lower()


def test_a_subscriber_shows_its_misses_its_outcomes_since_when_it_is_disabled_and_its_secret(visit, stack):
    client = stack.client
    subscribe(stack, "shown")
    tried(stack, "shown", version=0)
    stack.answers["shown"] = HttpResponse(404, b"x" * 500)
    failed(stack, "shown", version=1)
    client.disable_subscriber("shown")
    tried(stack, "shown", version=2)
    secret = client.rotate_secret("shown").secret
    page = visit("#/subscribers/shown")
    expect(page.locator("dl")).to_contain_text("Disabled since")
    expect(page.get_by_role("img", name="1 of the last 2 attempts succeeded").locator("span")).to_have_class(
        ["accepted", "failed"]
    )
    expect(rows(page, "Attempts").first).to_contain_text("xxx…")
    for tab, count in {"Failed (1)": 1, "Skipped (1)": 1, "All (2)": 2}.items():
        link(page, tab).click()
        expect(link(page, tab)).to_have_attribute("aria-current", "true")
        expect(rows(page, "Outstanding deliveries")).to_have_count(count)
    assert "get_secret" not in [one.action for one in client.audit()]
    button(page, "Show secret").click()
    expect(page.locator("main")).to_contain_text("An earlier secret signs too, until")
    button(page, "Copy secret").click()
    expect(page.get_by_text("Copied.")).to_be_visible()
    assert page.evaluate("navigator.clipboard.readText()") == secret


def test_the_subscribers_in_trouble_come_first_and_the_list_refreshes_itself(visit, stack):
    for name in ("turns-a", "turns-z"):
        subscribe(stack, name, topics=["turns"])
    page = visit("#/subscribers?topic=turns")
    expect(rows(page, "Subscribers").get_by_role("link")).to_have_text(["turns-a", "turns-z"])
    stack.answers["turns-z"] = 500
    tried(stack, "turns")
    expect(rows(page, "Subscribers").get_by_role("link")).to_have_text(["turns-z", "turns-a"])


def test_an_empty_list_gives_its_real_cause(visit, stack):
    later = stack.client.publish("wide", "later", 1, "t", {}, deliver_at="2090-01-01T00:00:00Z").id
    causes = {
        f"runs/{later}?subscriber=w01": "The audience is chosen when the run is due.",
        f"runs/{stack.final}?subscriber=w10&state=failed": "No delivery passes these filters.",
        f"runs/{stack.final}?subscriber=W10": "“W10” is not in this run. An id must match exactly.",
        "runs?key=later&state=finished": "No such run is finished.",
    }
    page = visit()
    for address, cause in causes.items():
        page.goto(f"{stack.console}#/{address}")
        expect(page.locator(".list .empty")).to_have_text(cause)


def test_a_key_is_taken_with_the_quotes_that_a_chat_adds_and_an_odd_one_is_named(visit, stack):
    visit(key=f"\u200b“{stack.env['HOOKLEDGER_API_KEY']}” ")
    page = visit(sign_in=False)
    page.get_by_label("API key").fill("abc…def")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("a character that no key has")


def test_a_refusal_is_said_without_advice_for_programs(visit, stack):
    stack.client.put_reminder("advised", "2090-01-01T00:00:00Z", "t", 1, subscriber="w10")
    page = visit("#/reminders/advised")
    button(page, "Move").click()
    page.get_by_label("New time").fill("2090-10-29T02:30")
    button(dialog(page), "Move").click()
    expect(page.get_by_role("alert")).to_have_text(
        "That time happens twice in Europe/Berlin, as the clocks change."
    )


def test_two_spaces_in_an_id_show_as_two_and_a_long_key_fits_a_phone(visit, stack):
    for name in ("two  spaces", "two spaces"):
        stack.client.put_subscriber(name, url=f"{stack.receiver_url}/spaces", topics=["spaces"])
    key = "K" * 128
    run = tried(stack, "spaces", key)
    page = visit(f"#/runs/{run}", viewport={"width": 360, "height": 700})
    expect(rows(page, "Deliveries")).to_have_count(2)
    assert rows(page, "Deliveries").get_by_role("link").all_inner_texts() == ["two  spaces", "two spaces"]
    for address in (f"runs/{run}", f"runs/{run}/two%20%20spaces", f"runs?key={key}", f"runs?key={key[1:]}"):
        page.goto(f"{stack.console}#/{address}")
        expect(page.locator("main")).to_contain_text(key[1:])
        expect(page.locator(".loading")).to_have_count(0)
        assert page.evaluate("document.documentElement.scrollWidth") <= 360, address


def test_focus_stays_in_the_list_and_there_is_a_previous_page(visit, stack):
    page, first = visit(f"#/runs/{stack.final}"), "tbody tr:first-child a"
    region = page.get_by_role("region", name="Deliveries")
    for name, top in [
        ("Next page", "w25"),
        ("Next page", "w50"),
        ("Previous page", "w25"),
        ("Previous page", "w00"),
    ]:
        link(page, name).press("Enter")
        expect(region.locator(first)).to_have_text(top)
        expect(region).to_be_focused()
    page.get_by_role("searchbox", name="Subscriber id").fill("w33")
    page.keyboard.press("Enter")
    expect(region.locator(first)).to_have_text("w33")
    expect(page.get_by_role("searchbox", name="Subscriber id")).to_be_focused()


@pytest.mark.parametrize("way", ["the browser's", "the page's"])
def test_going_back_keeps_the_filters_and_the_scroll(visit, stack, way):
    page = visit(f"#/runs/{stack.final}?state=accepted", **SMALL)
    expect(page.locator(".chunks a")).to_have_count(3)
    link(page, "w40").scroll_into_view_if_needed()
    scroll = page.evaluate("scrollY")
    link(page, "w40").click()
    expect(title(page)).to_have_text("Delivery to w40 accepted")
    assert (scroll > 500, page.evaluate("scrollY")) == (True, 0)
    page.go_back() if way == "the browser's" else page.locator(".crumb a").click()
    expect(link(page, "Accepted")).to_have_attribute("aria-current", "true")
    expect(link(page, "w40")).to_be_in_viewport()


def test_the_topic_filter_shows_and_can_be_cleared(visit, stack):
    subscribe(stack, "other")
    tried(stack, "other", "of-another-topic")
    page = visit(f"#/runs/{stack.final}")
    link(page, "wide").click()
    expect(link(page, "SHP-3 v1")).to_be_visible()
    expect(link(page, "of-another-topic v1")).to_have_count(0)
    link(page, "Clear the topic wide").click()
    expect(link(page, "of-another-topic v1")).to_be_visible()
