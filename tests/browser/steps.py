"""What a person does on a page, and a stack whose receivers a test can break and mend."""

import contextlib
import os
from collections import defaultdict

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from hookledger.local.server import HttpResponse, serving
from tests.kit.processes import dev
from tests.kit.sockets import eventually


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def link(page, name):
    return page.get_by_role("link", name=name, exact=True)


def dialog(page):
    return page.get_by_role("dialog")


def box(page, name):
    return dialog(page).get_by_role("textbox", name=name, exact=True)


def title(page):
    return page.get_by_role("heading", level=1)


def rows(page, name):
    return page.get_by_role("region", name=name, exact=True).locator("tbody tr")


def search(page, text):
    page.get_by_label("Search for any id").fill(text)
    page.keyboard.press("Enter")


def confirm(page, opener, verb):
    button(page, opener).click()
    button(dialog(page), verb).click()


def close(page):
    button(dialog(page), "Close").click()
    expect(dialog(page)).to_have_count(0)


def expect_greyed(page, name, reason):
    """The reason is there for the mouse, and a key or a tap opens it."""
    expect(button(page, name)).to_be_disabled()
    assert reason in button(page, name).get_attribute("title")
    button(page, name).press("Enter")
    expect(dialog(page)).to_contain_text(reason)
    expect(dialog(page).get_by_role("button")).to_have_text(["Close"])
    close(page)


def expect_to_look_right(page, name):
    """It fits the screen, and passes the accessibility rules."""
    expect(page.locator(".loading")).to_have_count(0)
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name}.png", full_page=not dialog(page).count())
    widths = page.locator("html, dialog, .table").evaluate_all(
        "(all) => all.map((one) => one.scrollWidth - one.clientWidth)"
    )
    assert max(widths) == 0, name
    violations = Axe().run(page).response["violations"]
    assert [(name, one["id"], one["nodes"][0]["html"]) for one in violations] == []


@contextlib.contextmanager
def staged(**env):
    """Its one retry is slow, so that what fails stays pending. An answer may be a function."""
    answers, received = {}, defaultdict(list)

    def receiver(request):
        name = request.path[1:]
        received[name].append(request)
        answer = answers.get(name, 200)
        answer = answer(request) if callable(answer) else answer
        return HttpResponse(answer) if isinstance(answer, int) else answer

    with serving(receiver) as url, dev(env={"HOOKLEDGER_RETRY_SCHEDULE": "600"} | env) as stack:
        stack.answers, stack.received, stack.receiver_url = answers, received, url
        stack.console = f"{stack.env['HOOKLEDGER_URL']}/console/"
        yield stack


def application(request):
    """A page that shows the link in its query in a frame."""
    frame = f'<iframe src="{bytes.fromhex(request.query).decode()}" width="900" height="600"></iframe>'
    return HttpResponse(200, frame.encode(), {"content-type": "text/html"})


def subscribe(stack, name, status=200, **fields):
    """By default, to a topic of its own name."""
    stack.answers[name] = status
    return stack.client.put_subscriber(
        name, **{"url": f"{stack.receiver_url}/{name}", "topics": [name]} | fields
    )


def tried(stack, topic, key="k", version=1, **options):
    """Publishes, and waits until every delivery has an outcome or a reason to wait."""
    run = stack.client.publish(topic, key, version, "shipment.updated", {"n": version}, **options).id

    def is_tried():
        now = stack.client.run(run)
        return now.planned and now.counts.accepted + sum(one.count for one in now.reasons) == now.counts.total

    eventually(is_tried)
    return run


def failed(stack, topic, key="k", version=1):
    """Under at_most_once, a 4xx fails at once and a 5xx is unknown."""
    return tried(stack, topic, key, version, guarantee="at_most_once")


@contextlib.contextmanager
def paused(stack):
    stack.client.pause()
    try:
        yield
    finally:
        stack.client.resume()


def held(page, pattern, method):
    """Holds back such requests. Gives a function that waits for the first, and gives its route."""
    routes = []
    page.route(pattern, lambda one: routes.append(one) if one.request.method == method else one.fallback())

    def first():
        eventually(lambda: page.wait_for_timeout(10) or routes)
        return routes[0]

    return first
