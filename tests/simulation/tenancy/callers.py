"""How callers use the API in a seed with tenants, and all that they have noted."""

import base64
import itertools
import json
from collections import defaultdict

from hookledger.handlers.api.app import ROUTES
from hookledger.handlers.api.routing import match
from hookledger.model.times import MINUTE, SECOND
from tests.kit.world import API_KEY
from tests.simulation.judging import require
from tests.simulation.scenario import Scenario
from tests.simulation.tenancy.notes import Erasing, Exchange, Outcome

TOPICS = ["orders", "invoices", "payroll"]
EVENT_KEYS = ["K-1", "K-2"]


class Callers(Scenario):
    def __init__(self, seed):
        super().__init__(seed)
        self.tenants, self.keys, self.endpoints, self.events, self.contents = [], [], [], [], []
        self.cancellings = defaultdict(list)  # by a reminder's id: the calls that cancelled or erased it
        self.erasings, self.redrivings, self.exchanges, self.shares = [], [], [], []
        self.addressed, self.cancels_if_pending = [], []
        self.examples = defaultdict(list)  # by event type: each a Change, whose value is None if it deletes
        self.topics_seen = []  # (when, the endpoint, the topics that it had)
        self._numbers = itertools.count()

    def marker(self):
        return f"mk{next(self._numbers):04d}x"

    def secret(self):
        return "whsec_" + base64.b64encode(self.random.randbytes(24)).decode()

    def any_of(self, things):
        """None if there are none. A tenant or a subscriber whose id has passed on is left out."""
        things = [one for one in things if not getattr(one, "is_retired", False)]
        return self.random.choice(things) if things else None

    def made_endpoints(self):
        """Not those that stand for a reminder's URL."""
        return [one for one in self.endpoints if one.token]

    def published(self):
        return [one for one in self.events if one.call]

    def key_of(self, tenant):
        """Mostly one that should work."""
        keys = [one for one in self.keys if one.tenant is tenant and one.made.is_acknowledged]
        working = [one for one in keys if one.role == "operate" and not one.revoking]
        working = [one for one in working if not one.is_expired(self.world.now())]
        return self.any_of(working if working and self.random.random() < 0.8 else keys)

    def ask(self, method, path, body=None, *, about=(), once=False, **options):
        """It gives up once the id of anything that it is `about` is to pass on."""
        world, about = self.world, [one for one in about if one]
        began, unanswered, status, answer, stored = world.now(), 0, None, {}, []
        for life in about:
            life.calls += 1
        while not any(life.is_retired for life in about):
            exchange = self._exchange(method, path, body, world.invocation(MINUTE), **options)
            stored += exchange.stored
            if exchange.status not in (None, 429, 503):
                status, answer = exchange.status, json.loads(exchange.text)
                break
            unanswered += 1
            if once:
                break
            world.sleep(self.random.randint(0, 2 * SECOND))
        for life in about:
            life.calls -= 1
        return Outcome(began, world.now(), status, answer, unanswered, stored)

    def peek(self, path, **options):
        """A GET in which no time passes, and no fault strikes. None if it is refused."""
        exchange = self._exchange("GET", path, None, self.world.instantly(), **options)
        return json.loads(exchange.text) if exchange.status == 200 else None

    def peek_list(self, path, *, bearer, is_trespass=False, **query):
        items, cursor = [], {}
        while page := self.peek(path, bearer=bearer, is_trespass=is_trespass, **query, **cursor):
            items += page.get("items", [])
            if not page.get("next_cursor"):
                break
            require(page["next_cursor"] != cursor.get("cursor"), "a list never ends", path, page)
            cursor = {"cursor": page["next_cursor"]}
        return items

    def _exchange(
        self, method, path, body, invocation, *, bearer=None, is_trespass=False, headers=None, **query
    ):
        world, began, response = self.world, self.world.now(), None
        with invocation:
            running = world.running
            response = world.api(method, path, body, bearer.secret if bearer else API_KEY, headers, **query)
        route, parameters = match(ROUTES, path)[method]
        exchange = Exchange(
            began=began,
            ended=world.now(),
            route=f"{method} {route.path}",
            target=parameters.get("id") or parameters.get("name"),
            query=query,
            key=bearer,
            request=f"{path} {json.dumps(body)}",
            is_trespass=is_trespass,
            status=response and response.status,
            text=response.text if response else "",
            written=world.kinds_written[running] if running else set(),
            stored=world.stored[running] if running else [],
        )
        self.exchanges.append(exchange)
        self.routes[exchange.route] += bool(response) and response.status < 300
        return exchange

    def erase(self, kind, target, path, **options):
        erasing = Erasing(kind, target, self.ask("DELETE", path, **options))
        self.erasings.append(erasing)
        if erasing.call.is_acknowledged and erasing.erasure_id in self.world.finished_at:
            self.world.scan()
        return erasing.call

    def retire(self, life):
        life.is_retired = True
        while life.calls:
            self.world.sleep(SECOND)
