"""Chromium against the local stack, which holds a run and reminders with something of everything."""

import itertools
import os
import re
import shutil
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect, sync_playwright

from hookledger.local.server import HttpResponse, serving
from tests.browser.steps import link, title
from tests.kit.processes import dev
from tests.kit.sockets import eventually

SCRIPT = '<script>window.ran = 1</script><img src=x onerror="window.ran = 1">'
HOSTILE_ID = '<img src=x onerror="window.ran=1">?#%41'
OUR_WORDS = re.compile(r"\b(runs?|chunks?|lanes?|subscribers?|redriv\w*|tenants?|hookledger|cohort)\b", re.I)
_numbers = itertools.count()
expect.set_options(timeout=20_000)


@pytest.fixture(scope="session")
def browser():
    path = os.environ.get("CHROMIUM") or shutil.which("chromium")
    assert path, "install chromium, or set CHROMIUM to its path"
    arguments = ["--disable-background-networking", "--host-resolver-rules=MAP localhost 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=arguments)


@pytest.fixture(scope="module")
def stack():
    down = {"down-1", "down-2", "down-3", "hostile", "late"}

    def receiver(request):
        name = request.path[1:]
        if name == "waits":
            return HttpResponse(429, headers={"retry-after": "3600"})
        if name in down:
            return HttpResponse(503, (SCRIPT if name == "hostile" else "database is down").encode())
        return HttpResponse(200)

    with serving(receiver) as url, dev(env={"HOOKLEDGER_CHUNK_SIZE": "5"}) as stack:
        stack.down, stack.receiver_url, client = down, url, stack.client
        ids = [f"customer-{number:03d}" for number in range(60)] + ["down-1", "down-2", "down-3", "=1+1"]
        client.put_subscribers({"id": one, "url": f"{url}/{one}", "topics": ["shipments"]} for one in ids)
        client.put_subscriber(HOSTILE_ID, url=f"{url}/hostile", topics=["hostile"])
        client.put_subscriber("waits", url=f"{url}/waits", topics=["slow"])
        client.put_subscriber("late", url=f"{url}/late", topics=[])
        stack.run = client.publish(
            "shipments", "SHP-20481", 7, "shipment.updated", {"status": "delivered"}
        ).id
        stack.hostile_run = client.publish("hostile", SCRIPT, 1, SCRIPT, {"note": SCRIPT}).id
        client.put_reminder(
            "renewal", "2090-07-01T12:00:00Z", "renewal.due", {"n": 2**70}, subscriber="customer-001"
        )
        client.put_reminder("missed", datetime.now(UTC), "renewal.due", {}, subscriber="late")
        client.put_reminder(
            HOSTILE_ID, datetime.now(UTC) + timedelta(days=9), SCRIPT, SCRIPT, subscriber=HOSTILE_ID
        )
        for run in (stack.run, stack.hostile_run):
            client.wait(run, timeout=60, interval=0.05)
        eventually(lambda: client.reminder("missed").state == "failed")
        stack.console = f"{stack.env['HOOKLEDGER_URL']}/console/"
        yield stack


@pytest.fixture
def new_tab(browser):
    """A script error, a breach of the policy, a key in a URL or a request to another host fails the test."""
    contexts, faults = [], []

    def new_tab(**options):
        defaults = {"timezone_id": "Europe/Berlin", "locale": "en-GB"}
        defaults["permissions"] = ["clipboard-read", "clipboard-write"]
        contexts.append(browser.new_context(**defaults | options))
        page = contexts[-1].new_page()
        page.set_default_timeout(20_000)
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: is_breach(message.text) and faults.append(message.text))
        page.on("request", lambda request: is_leak(request) and faults.append(request.url))
        return page

    def is_breach(text):
        return "Content Security" in text and "frame-ancestors" not in text  # a test of framing judges that

    def is_leak(request):
        key = request.headers.get("authorization", "").removeprefix("Bearer ") or "hlk_"
        return key in request.url.partition("#")[0] or not request.url.startswith(
            ("http://127.0.0.1:", "http://localhost:", "blob:")
        )

    yield new_tab
    for context in contexts:
        context.close()
    assert faults == []


@pytest.fixture
def visit(new_tab, stack):
    """Opens an address of the console in a new tab, and signs in."""

    def visit(address="", *, sign_in=True, key=None, **options):
        page = new_tab(**options)
        page.goto(stack.console + address)
        if sign_in:
            page.get_by_label("API key").fill(key or stack.env["HOOKLEDGER_API_KEY"])
            page.keyboard.press("Enter")
            expect(page.get_by_role("button", name="Sign out")).to_be_visible()
        return page

    return visit


@pytest.fixture
def customer(stack):
    """The id of a new tenant, which is also that of its topic."""
    name = f"customer{next(_numbers)}"
    return stack.client.put_tenant(name, name=f"{name} Ltd", topics=[name], max_subscribers=2).id


@pytest.fixture
def portal(new_tab, stack):
    """Opens a new link. Any of our own words that the portal ever shows fails the test."""
    shown = []

    def portal(tenant, endpoint=None, *, width=1280, **options):
        page = new_tab(viewport={"width": width, "height": 720})
        page.expose_function("saw", lambda text: shown.append(text))
        page.add_init_script(
            "new MutationObserver(() => saw(document.body?.innerText ?? ''))"
            ".observe(document, { subtree: true, childList: true, characterData: true })"
        )
        page.goto(stack.client.portal_link(tenant, **options).url)
        expect(title(page)).to_have_text("Endpoints")
        if endpoint:
            link(page, f"{stack.receiver_url}/{endpoint}").click()
        return page

    yield portal
    prose = [text.replace("/v1/subscribers/", "") for text in shown]  # a program that polls needs the route
    assert {word for text in prose for word in OUR_WORDS.findall(text)} == set()
