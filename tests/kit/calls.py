"""Short forms of the requests and readings that the tests of several features make."""

from hookledger.ledger import memberships
from tests.kit.world import API_KEY

ACCEPTED = ("accepted", None)
NEW = {"url": "https://a.test/a", "topics": ["shipments"]}
SUBSCRIBER = {"url": "https://h.test/a", "topics": ["shipments"]}


def put(world, body, name="a", **options):
    return world.api("PUT", f"/v1/subscribers/{name}", body, **options)


def subscriber(world, name):
    found = world.api("GET", f"/v1/subscribers/{name}").ok()
    return found["status"], found["disabled_reason"]


def refusal(response):
    return response.status, response.json["errors"][0]["field"]


def redrive(world, run, **body):
    return world.api("POST", f"/v1/runs/{run}/redrive", body).ok()


def fired(world):
    return [post.body["reminder"] for post in world.receivers.posts]


def standing(world, reminder_id="r"):
    reminder = world.reminder(reminder_id)
    return reminder["state"], reminder["reason"]


def send_test(world, name="a", *, key=None, bearer=API_KEY, **body):
    return world.api("POST", f"/v1/subscribers/{name}/test", body, bearer, _with_key(key))


def resend(world, run, name="a", *, key=None, bearer=API_KEY):
    return world.api("POST", f"/v1/runs/{run}/deliveries/{name}/resend", None, bearer, _with_key(key))


def _with_key(key):
    return {} if key is None else {"idempotency-key": key}


def put_type(world, name, **fields):
    return world.api("PUT", f"/v1/event-types/{name}", {"description": "", "example": {}, **fields})


def backlog(world, name="a"):
    """Its counts that are not 0."""
    counts = world.api("GET", f"/v1/subscribers/{name}/backlog").ok()["counts"]
    return {state: count for state, count in counts.items() if count and state != "total"}


def skip(world, run, name="a", **options):
    return world.api("POST", f"/v1/runs/{run}/deliveries/{name}/skip", **options)


def health(world, name="a"):
    return world.api("GET", f"/v1/subscribers/{name}").ok()["health"]


def memberships_in(world, partitions=("type#", "topic#", "filtered#")):
    """The stored rows, without the notes of a topic's filters, which stay."""
    items = (item for item in world.items() if item["pk"]["S"].startswith(partitions))
    return [item for item in items if item["sk"]["S"] not in memberships.NOTES]
