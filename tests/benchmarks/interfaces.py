"""Each feature, through each interface that users call, against `hookledger dev`.

A step's time is what its caller waits. The stack's CPU also covers the work that the step leaves behind.
"""

import asyncio
import contextlib
import csv
import functools
import resource
import shutil
import subprocess
import time

import httpx

from hookledger import AsyncClient
from tests.benchmarks.work import DATA, SECRET, cpu_of
from tests.kit.processes import HOOKLEDGER, dev, process

SIZES = (7, 1300)
BURST = 1000
FAR = "2031-01-21T09:00:00Z"
USUAL = {
    "HOOKLEDGER_ATTEMPT_TIMEOUT_SECONDS": "15",
    "HOOKLEDGER_WORKER_TIMEOUT_SECONDS": "60",
    "HOOKLEDGER_GRACE_SECONDS": "60",
}


class Trial:
    """One tenant, subscribers, events and reminders, `size` of each, which later steps read."""

    def __init__(self, stack, receiver, scratch, size):
        self.stack, self.client, self.scratch, self.size = stack, stack.client, scratch, size
        self.url = f"http://127.0.0.1:{receiver.ports['http']}/ok/{{}}".format  # no name: DNS is not stubbed
        self.numbers = range(size)
        self.address = stack.env["HOOKLEDGER_URL"], stack.env["HOOKLEDGER_API_KEY"]
        self.found = {}

    @contextlib.contextmanager
    def step(self, interface, name):
        stack, caller, began = cpu_of(self.stack.process), _own_cpu(), time.monotonic()
        notes = []
        yield notes.append
        seconds, caller = time.monotonic() - began, _own_cpu() - caller
        self._wait_until_quiet()
        figures = f"{seconds:.2f} ({caller:.2f} + {cpu_of(self.stack.process) - stack:.2f})"
        self.found[interface, name] = "; ".join([figures, *notes])

    def _wait_until_quiet(self):
        before = None
        while before != (before := round(cpu_of(self.stack.process), 2)):
            time.sleep(0.1)

    def events(self, prefix):
        return [{"topic": "one", "key": f"{prefix}{n}", "type": "t", "data": DATA} for n in self.numbers]

    def command(self, *arguments):
        with process(
            HOOKLEDGER, *arguments, env=self.stack.env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        ) as running:
            printed = running.stdout.read()
            if running.wait():
                raise RuntimeError(printed)


def _own_cpu():
    """With that of the commands that have ended."""
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def imports(trial):
    each, one = trial.numbers, {"subscriber": "s0"}
    trial.client.put_tenant("acme", topics=["one"])
    trial.client.put_subscriber("own", url=trial.url(0), secret=SECRET, tenant="acme")
    trial.client.put_subscriber("only", url=trial.url(0), secret=SECRET, topics=["one"])
    files = {
        "subscribers import": [
            {"id": f"s{n}", "url": trial.url(n), "topics": "wide", "secret": SECRET} for n in each
        ],
        "tenants import": [{"id": f"t{n}", "name": f"Tenant {n}", "topics": "wide"} for n in each],
        "subscribers import-follows": [one | {"topic": "keyed", "key": f"K{n}"} for n in each],
        "reminders import": [one | {"id": f"r{n}", "type": "t", "due_at": FAR} for n in each],
        "runs import": [
            {"topic": "one", "key": f"I{n}", "version": 1, "type": "t", "tenant": "acme"} for n in each
        ],
    }
    for command, rows in files.items():
        with (trial.scratch / "rows.csv").open("w") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)
        with trial.step("Import", command):
            trial.command(*command.split(), trial.scratch / "rows.csv")


def blocking_client(trial):
    client, step = trial.client, functools.partial(trial.step, "Client")
    with step("publish to all, and wait"):
        trial.run = client.publish("wide", "K", 1, "t", DATA).id
        assert client.wait(trial.run, interval=0.1).counts.accepted == trial.size
    with step("publish, 100 times"):
        for number in range(100):
            client.publish("one", f"C{number}", 1, "t", DATA)
    with step("publish_events"):
        events = trial.events("B")
        for start in range(0, trial.size, 500):
            assert {one.status for one in client.publish_events(events[start : start + 500])} == {202}
    lists = {
        "subscribers": client.subscribers,
        "tenants": client.tenants,
        "follows": lambda: client.follows("s0"),
        "reminders": client.reminders,
        "runs": lambda: client.runs(tenant="acme"),
        "deliveries": lambda: client.deliveries(trial.run),
        "attempts": lambda: client.attempts("own"),
    }
    for name, read in lists.items():
        with step(f"read all {name}"):
            assert len(list(read())) >= trial.size
    with step("redrive_run and redrive_subscriber, dry"):
        client.redrive_run(trial.run, dry_run=True)
        client.redrive_subscriber("own", dry_run=True)
    with step("unfollow"):
        client.unfollow("s0", "keyed", (f"K{number}" for number in trial.numbers))


def async_client(trial):
    async def burst(count):
        async with AsyncClient(*trial.address) as client:
            calls = (client.publish("one", f"A{number}", 1, "t", DATA) for number in range(count))
            return await asyncio.gather(*calls, return_exceptions=True)

    with trial.step("AsyncClient", f"publish, up to {BURST:,} at once") as note:
        results = asyncio.run(burst(min(trial.size, BURST)))
        note(f"{sum(isinstance(one, Exception) for one in results)} failed")


def http(trial):
    url, key = trial.address
    with httpx.Client(
        base_url=url, headers={"authorization": f"Bearer {key}"}, trust_env=False, timeout=60
    ) as api:
        with trial.step("HTTP", "POST /v1/events, 100 times"):
            for number in range(100):
                event = {"topic": "one", "key": f"H{number}", "type": "t", "data": DATA}
                api.post("/v1/events", json=event).raise_for_status()
        with trial.step("HTTP", "POST /v1/events, with 190 bytes of data for each"):
            event = {"topic": "one", "key": "large", "type": "t", "data": [{"n": "x" * 180}] * trial.size}
            api.post("/v1/events", json=event).raise_for_status()
        for path in ("status", "audit", "runs", "runs?state=running", "subscribers?health=failing"):
            with trial.step("HTTP", f"GET /v1/{path}"):
                api.get(f"/v1/{path}").raise_for_status()


def command_line(trial):
    for line in (
        "--help",
        "status",
        "send one typed 1 --type t --wait",
        "subscribers list",
        "subscribers list --json",
        "subscribers show own",
        "subscribers attempts own",
        "tenants list",
        "reminders list",
        "runs list",
        "runs show RUN",
        "runs export RUN",
        "explain RUN s0",
    ):
        with trial.step("CLI", line):
            trial.command(*line.replace("RUN", trial.run).split())


def pages(trial):
    """Each is loaded again, with what the browser has kept, until it has been quiet for half a second."""
    from playwright.sync_api import sync_playwright

    console, portal = f"{trial.address[0]}/console/", trial.client.portal_link("acme").url
    views = {
        "Console": (
            console,
            ["", "runs", f"runs/{trial.run}", "subscribers", "subscribers/own", "reminders", "tenants"],
        ),
        "Portal": (portal.partition("#")[0], ["", "endpoints/own"]),
    }
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        page = browser.new_page()
        for name, (base, addresses) in views.items():
            page.goto(portal if name == "Portal" else console, wait_until="networkidle")
            if name == "Console":
                page.get_by_label("API key").fill(trial.address[1])
                page.keyboard.press("Enter")
                page.get_by_role("button", name="Sign out").wait_for()
            for address in addresses:
                page.goto(f"{base}#/{address}")
                with trial.step(name, "/" + address.replace(trial.run, "RUN")) as note:
                    page.reload(wait_until="networkidle")
                    loaded = page.evaluate(
                        "performance.getEntriesByType('resource').map((one) => one.toJSON())"
                    )
                    requests = 1 + sum(one["transferSize"] > 0 for one in loaded)
                    last = max(one["responseEnd"] for one in loaded) / 1000
                    note(f"{requests} requests, the last answered at {last:.2f}")


def removals(trial):
    with trial.step("Client", "cancel_reminder, up to 100 times"):
        for number in trial.numbers[:100]:
            trial.client.cancel_reminder(f"r{number}")
    with trial.step("Client", "erase_tenant"):  # its work begins only when every worker has ended
        trial.client.erase_tenant("acme")


def measure(receiver, scratch):
    """Gives a row for each step, with its figures at each size."""
    parts = [imports, blocking_client, async_client, http, command_line]
    found = []
    for size in SIZES:
        with dev("--tick-seconds", "5", env=USUAL) as stack:
            trial = Trial(stack, receiver, scratch, size)
            for part in [*parts, *[pages] * bool(shutil.which("chromium")), removals]:
                part(trial)
        found.append(trial.found)
    receiver.seen("DELETE")
    return [[*step, *(one[step] for one in found)] for step in found[0]]
