"""Short forms for the tests of recurring reminders."""

from datetime import datetime
from zoneinfo import ZoneInfo

from hookledger.model.times import DAY, to_datetime
from tests.kit.world import World
from tests.shapes.table import MemoryTable
from tests.shapes.usage import Usage


class QuickWorld(World):
    """With the shapes' table in memory, as ministack slows down over thousands of occurrences."""

    def __init__(self):
        super().__init__()
        self.memory = MemoryTable(Usage())
        self.subscribe("a")

    def dynamodb(self, operation, request):
        return self.memory.send(operation, request)

    def next_wake_at(self):
        return self.memory.storage.next_wake_at()


BERLIN = "Europe/Berlin"
DAILY = {"every": 1, "unit": "day"}
HOURLY = {"every": 1, "unit": "hour"}


def put_series(world, due_at, repeat=DAILY, name="r", **fields):
    """`due_at` is a time, or a span from now."""
    due_at = world.in_(due_at) if isinstance(due_at, int) else due_at
    body = {"due_at": due_at, "type": "renewal.due", "data": {}, "subscriber": "a", "timezone": BERLIN}
    return world.api("PUT", f"/v1/reminders/{name}", body | {"repeat": repeat} | fields)


def is_issue(name, request):
    return name == "transact_write_items"


def numbers(world):
    return [post.body["occurrence"] for post in world.receivers.posts]


def occurrences(world, name="r", **query):
    return world.listed(f"/v1/reminders/{name}/occurrences", **query)


def outcomes(world, name="r"):
    return [(one["occurrence"], one["state"], one["reason"]) for one in occurrences(world, name)]


def on_the_wall(moment, zone=BERLIN):
    moment = datetime.fromisoformat(moment) if isinstance(moment, str) else to_datetime(moment)
    return moment.astimezone(ZoneInfo(zone)).strftime("%Y-%m-%d %H:%M")


def outage(world, days):
    """No tick comes, and the messages on their way are lost."""
    world.queue.clear()
    world.sleep(round(days * DAY))
