"""The reference scenario: one shipment update to 38,400 subscribers, with things going wrong on the way."""

import contextlib
import itertools
import threading
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn
from rich.table import Table

from hookledger import views
from hookledger.client import Client
from hookledger.local.lambdas import Killed
from hookledger.local.receiver import BROKEN, WORKING, Account, Receiver, receiving
from hookledger.local.stack import LOOPBACK, Options, Stack, running
from hookledger.model import limits
from hookledger.model.attempt import Reply, Request
from hookledger.model.ports import Sender, Session
from hookledger.settings import Settings

KEY, VERSION = "SHP-20481", 7
DATA = {"shipment": KEY, "status": "out_for_delivery", "eta": "14:30", "depot": "Rotterdam"}
EVENT_TYPES = {
    "shipment.created": "A shipment was booked.",
    "shipment.updated": "A shipment's status or arrival time changed.",
    "shipment.delivered": "A shipment was signed for.",
}
# Days of retries and minutes of lease, in seconds.
SETTINGS = LOOPBACK | {
    "HOOKLEDGER_RETRY_SCHEDULE": "1,1,2",
    "HOOKLEDGER_ATTEMPT_TIMEOUT_SECONDS": "5",
    "HOOKLEDGER_WORKER_TIMEOUT_SECONDS": "12",
    "HOOKLEDGER_GRACE_SECONDS": "2",
    "HOOKLEDGER_TICK_SECONDS": "1",
}
STALL_SECONDS = 120
REMINDERS = {"fires": "accepted", "moved": "accepted", "cancelled": "skipped", "in-21-days": "pending"}


class DiesOnce:
    """A sender that kills the first invocation to hear back from `after` subscribers."""

    def __init__(self, sender: Sender, after: int) -> None:
        self._sender = sender
        self._after = after
        self._spent = threading.Lock()

    @contextlib.contextmanager
    def session(self) -> Iterator[Session]:
        with self._sender.session() as session:
            yield _Doomed(session, self._after, self._spent)


@dataclass
class _Doomed:
    session: Session
    left: int
    spent: threading.Lock

    def expect(self, urls: Iterable[str], /) -> None:
        self.session.expect(urls)

    def start(self, requests: Sequence[Request]) -> None:
        self.session.start(requests)

    def collect(self, count: int, timeout_ms: int) -> list[Reply]:
        replies = self.session.collect(count, timeout_ms)
        self.left -= len(replies)
        if self.left <= 0 and self.spent.acquire(blocking=False):
            raise Killed
        return replies


class Ended(NamedTuple):
    agreed: bool  # whether ledger and receiver do
    stack: Stack
    portal_link: str | None


@contextlib.contextmanager
def demo(console: Console, audience: int, *, with_portal: bool = False) -> Iterator[Ended]:
    """The stack is up until the block ends."""
    began, settings = time.monotonic(), Settings.from_environment(SETTINGS)
    half_a_chunk = (min(audience, settings.chunk_size) + 1) // 2
    options = Options(wrap_sender=lambda sender: DiesOnce(sender, half_a_chunk))
    with (
        receiving() as receiver,
        running(settings, options) as stack,
        Client(stack.api_url, stack.api_key, timeout=None) as client,
    ):
        numbers = itertools.count(1)
        stack.infrai.courier.copies = lambda _: (
            0 if (n := next(numbers)) % 17 == 3 else 2 if n % 7 == 2 else 1
        )
        console.print(f"[bold]{KEY} version {VERSION} to {audience:,} subscribers[/], on the local stack")
        columns = TextColumn("{task.description}"), BarColumn(12), TaskProgressColumn(), TimeElapsedColumn()
        with Progress(*columns, TextColumn("{task.fields[note]}"), console=console) as progress:
            ids = _subscribe(client, receiver, audience, progress)
            run = _fan_out(client, audience, progress)
        reminders = _remind(client, ids[0])
        agreed = _report(console, client, stack, run, ids, reminders, receiver.account())
        console.print(f"Took {time.monotonic() - began:.0f} s.")
        portal_link = _add_customer(client, receiver) if with_portal else None
        receiver.mend()
        yield Ended(agreed, stack, portal_link)


def _add_customer(client: Client, receiver: Receiver) -> str:
    """Makes a customer with one endpoint that works and one that was down, and gives a link to its portal."""
    for name, description in EVENT_TYPES.items():
        client.put_event_type(name, description, DATA)
    client.put_tenant("acme", name="Acme Freight", topics=["shipments"])
    for path in (WORKING, BROKEN):
        made = client.create_subscriber(url=f"{receiver.url}/{path}", tenant="acme")
        receiver.trust({path: made.secret})
    runs = [
        client.publish("shipments", f"SHP-3000{number}", 1, name, DATA, tenant="acme")
        for number, name in enumerate(EVENT_TYPES)
    ]
    for run in runs:
        client.wait(run.id, timeout=STALL_SECONDS, interval=0.3)
    return client.portal_link("acme", expires_in_seconds=limits.LINK_SECONDS).url


def _subscribe(client: Client, receiver: Receiver, audience: int, progress: Progress) -> list[str]:
    ids = [f"customer-{number:06d}" for number in range(audience)]
    task = progress.add_task("Subscribing", total=audience, note="")
    for start in range(0, audience, limits.BATCH_ITEMS):
        batch = ids[start : start + limits.BATCH_ITEMS]
        results = client.put_subscribers(
            {"id": i, "url": f"{receiver.url}/{i}", "topics": ["shipments"]} for i in batch
        )
        receiver.trust({result.id: result.secret for result in results if result.id and result.secret})
        progress.advance(task, len(batch))
    return ids


def _fan_out(client: Client, audience: int, progress: Progress) -> views.Run:
    task = progress.add_task("Delivering", total=audience, note="")
    run = client.publish("shipments", KEY, VERSION, "shipment.updated", DATA)
    moved_at, tenth = time.monotonic(), 0
    while run.state != "finished" and time.monotonic() - moved_at < STALL_SECONDS:
        time.sleep(0.3)
        before, run = run.counts, client.run(run.id)
        counts, settled = run.counts, run.counts.total - run.counts.pending
        moved_at = moved_at if counts == before else time.monotonic()
        retrying = sum(group.count for group in run.reasons if group.state == "pending")
        note = f"{counts.accepted:,} accepted, {retrying:,} to retry, {counts.failed:,} failed"
        progress.update(task, completed=settled, note=note)
        if not progress.console.is_terminal and settled * 10 // audience > tenth:
            tenth = settled * 10 // audience
            progress.console.print(note)
    return run


def _remind(client: Client, subscriber: str) -> dict[str, views.Reminder]:
    def put(name: str, **ahead: float) -> None:
        due_at = datetime.now(UTC) + timedelta(**ahead)
        client.put_reminder(name, due_at, "pickup.due", {"shipment": KEY}, subscriber=subscriber)

    put("fires", seconds=1)
    put("moved", days=3)
    put("moved", seconds=2)
    put("cancelled", seconds=2)
    client.cancel_reminder("cancelled")
    put("in-21-days", days=21)
    give_up = time.monotonic() + 30
    while True:
        time.sleep(0.3)
        found: dict[str, views.Reminder] = {name: client.reminder(name) for name in REMINDERS}
        if {name: one.state for name, one in found.items()} == REMINDERS or time.monotonic() > give_up:
            return found


def _report(
    console: Console,
    client: Client,
    stack: Stack,
    run: views.Run,
    ids: list[str],
    reminders: dict[str, views.Reminder],
    account: Account,
) -> bool:
    deliveries = {delivery.subscriber: delivery for delivery in client.deliveries(run.id)}
    accepted = {one for one, delivery in deliveries.items() if delivery.state == "accepted"}
    failed = {one for one, delivery in deliveries.items() if delivery.state == "failed"}
    heard = {one for what, one in account.webhook_ids if what == KEY}
    took = {one for what, one in account.acceptances if what == KEY}
    resent = sum(count - 1 for count in account.acceptances.values())
    unsettled, unheard = set(ids) - accepted - failed, set(ids) - heard

    table = Table("", "Ledger", "Receiver")
    table.columns[1].justify = table.columns[2].justify = "right"

    def row(name: str, ledger: Any, receiver: Any) -> None:
        table.add_row(name, *(f"{cell:,}" if isinstance(cell, int) else cell for cell in (ledger, receiver)))

    row("Subscribers reached", len(accepted | failed), len(heard))
    row("Accepted", len(accepted), len(took))
    row("Failed", len(failed), len(heard - took))
    for (reason, tries), count in Counter(
        (deliveries[f].reason, deliveries[f].attempts) for f in failed
    ).most_common():
        row(f"  {reason}, after {tries} attempt{'s' * (tries > 1)}", count, "")
    row("Lost", len(unsettled), len(unheard))
    row("Resent, with the same webhook-id", "", resent)
    row("Bad signatures", "", account.bad_signatures)
    for name, reminder in reminders.items():
        calls = account.acceptances[name, ids[0]]
        row(f"Reminder {name}", reminder.state, f"{calls} call{'s' * (calls != 1)}")
    console.print(table)

    courier, workers = stack.infrai.courier, stack.workers
    console.print(
        f"Queue messages: {courier.published}, with {courier.dropped} dropped "
        f"and {courier.repeated} repeated."
    )
    console.print(
        f"Worker invocations: {workers.invocations}, of which {workers.deaths} killed in mid-chunk."
    )
    console.print(f"Longest invocation: {workers.longest_seconds:.1f} s.")
    if resent:
        console.print("The resends are the acceptances that the killed worker had not yet recorded.")

    checks = {
        "the run finished": run.state == "finished",
        "nobody was lost": not unsettled and not unheard,
        "the same subscribers accepted": accepted == took,
        "the counts match the deliveries": (run.counts.total, run.counts.accepted)
        == (len(ids), len(accepted)),
        "every signature verified": not account.bad_signatures,
        "each delivery kept its webhook-id": all(
            account.webhook_ids.get((KEY, one)) == {d.webhook_id} for one, d in deliveries.items()
        ),
        "the reminders did as asked": all(
            (reminders[name].state, bool(account.acceptances[name, ids[0]])) == (state, state == "accepted")
            for name, state in REMINDERS.items()
        ),
    }
    for claim in (claim for claim, holds in checks.items() if not holds):
        console.print(f"[red]It is not true that {claim}.")
    if all(checks.values()):
        console.print(f"[green]Ledger and receiver agree: all {len(ids):,} accounted for, none lost.")
    return all(checks.values())
