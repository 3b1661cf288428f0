"""Short forms of the requests and readings that the tests of several features make."""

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
