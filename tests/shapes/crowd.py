"""A topic with up to a million subscribers, set up in seconds."""

from collections import Counter, deque

from tests.shapes.platform import SteadyPlatform
from tests.shapes.receivers import OK, RuledReceivers
from tests.shapes.storage import ABSENT, Storage, Stored, Write

HOSTS = 1000


def name(number):
    return f"c{number:07d}"


class _CrowdStorage(Storage):
    """Its subscribers are copies of one. Their own items are made as they are read."""

    def __init__(self, original, items, count):
        super().__init__()
        self._original, self._count = original, count
        (self._subscriber,) = (item for item in items if item["sk"]["S"] == "subscriber")
        (membership,) = (item for item in items if item["pk"]["S"] == "topic#shipments")
        for number in range(count):
            self.apply(Write(("topic#shipments", name(number)), ABSENT, self._copy(membership, number)))

    def get(self, key):
        stored = super().get(key)
        if stored is ABSENT and key[0].startswith("subscriber#c") and key[1] == "subscriber":
            number = int(key[0].removeprefix("subscriber#c"))
            return self._copy(self._subscriber, number) if number < self._count else ABSENT
        return stored

    def _copy(self, item, number):
        old_id, old_uid = self._original.id, self._original.uid
        new_id, host = name(number), f"h{number % HOSTS}.test"
        new_uid = f"{number * 0x9E3779B97F4A7C15F39D % 16 ** len(old_uid):0{len(old_uid)}x}"

        def changed(text):
            return text.replace(old_id, new_id).replace(old_uid, new_uid).replace("h0.test", host)

        return Stored({field: {"S": changed(it["S"])} if "S" in it else it for field, it in item.items()})


class _Counting(RuledReceivers):
    """A million requests are too many to keep."""

    def __init__(self, world):
        super().__init__(world)
        self.posts, self.got, self.first_at, self.last_at = deque(maxlen=1), Counter(), None, None

    def answer(self, subscriber, request):
        self.got[subscriber] += 1
        self.last_at = self.world.now()
        self.first_at = self.first_at or self.last_at
        return OK


def with_crowd(count, **settings):
    world = SteadyPlatform(**settings)
    world.subscribe("the-original")
    world.memory.storage = _CrowdStorage(world.ledger.subscribers.get("the-original"), world.items(), count)
    world.receivers = _Counting(world)
    return world
