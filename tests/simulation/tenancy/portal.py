"""The seeds with tenants whose callers also do what the portal does: test, resend and follow links."""

from functools import partial

from hookledger.model.times import SECOND
from tests.simulation.tempers import MOODS, Moody
from tests.simulation.tenancy.callers import TOPICS
from tests.simulation.tenancy.check_deliveries import receivers_of
from tests.simulation.tenancy.notes import data_of
from tests.simulation.tenancy.portal_calls import IDEMPOTENCY_KEYS, TYPES, PortalCalls
from tests.simulation.tenancy.scenario import Tenancy


class Portal(Tenancy):
    def __init__(self, seed):
        super().__init__(seed)
        self.calls = PortalCalls(self)

    def more_actors(self):
        races = [
            self._repeat_a_test,
            self._test_a_failing_subscriber,
            self._resend_what_is_pending,
            self._pass_on_the_id_of_an_addressee,
            self._erase_a_resent_body,
            self._outlive_a_link,
            self._revoke_a_links_maker,
            self._erase_a_tenant_with_links,
        ]
        return [self._visit, *(partial(self._race, one) for one in self.random.sample(races, 2))]

    def _set_up(self):
        self.at_once(super()._set_up, partial(self.calls.put_type, TYPES[0]))

    # At random

    def _visit(self):
        acts = [self._test_anyone, self._resend_anything, self._resend_anything]
        acts += [self._on_type, self._on_link, self._on_run]
        for act in self.random.sample(acts, len(acts)):
            self.wait()
            act()

    def _test_anyone(self):
        if endpoint := self.any_of(self.made_endpoints()):
            self._test(endpoint, self._any_key(endpoint))

    def _resend_anything(self):
        """Mostly what was sent to the subscriber, which may itself be a test event or a copy."""
        sent = [(one, one.to) for one in self.addressed if one.id]
        for attempt, endpoint in receivers_of(self, is_over=False):
            sent += [(one, endpoint) for one in self.published() if data_of(attempt) in one.markers]
        if self.random.random() < 0.7:
            sent = [(original, to) for original, to in sent if not original.ending and not to.deleting]
        if sent:
            original, endpoint = self.random.choice(sent)
            if self.random.random() < 0.2:
                endpoint = self.random.choice(self.made_endpoints())
            self._resend(original, endpoint, self._any_key(endpoint))

    def _on_type(self):
        calls = [self.calls.put_type, self.calls.delete_type]
        acts = [partial(one, self.random.choice([TYPES[0], *TYPES])) for one in calls]
        self.races.together(*self.random.sample(acts, self.random.randint(1, 2)), self._test_anyone)

    def _on_link(self):
        if tenant := self.any_of(self.tenants):
            self._use(self.calls.make_link(tenant, read_only=self.random.random() < 0.4))

    def _on_run(self):
        if target := self.any_of([one for one in self.addressed + self.events if one.id]):
            self.random.choice([self.calls.cancel_if_pending] * 2 + [self.calls.erase_body])(target)

    def _any_key(self, endpoint):
        """The operator's, its own tenant's, or that of any tenant. A tenant's may be a link."""
        return self.key_of(self.random.choice([None, endpoint.tenant, self.any_of(self.tenants)]))

    def _test(self, endpoint, key=None):
        type_name = self.random.choice([None, TYPES[0], *TYPES])
        return self.calls.test(endpoint, key, type_name, self.random.choice(IDEMPOTENCY_KEYS))

    def _resend(self, original, endpoint, key=None):
        return self.calls.resend(original, endpoint, key, self.random.choice(IDEMPOTENCY_KEYS))

    def _use(self, link):
        if link:
            self.peek("/v1/event-types", bearer=link)
            endpoint = self.races.member(self.random.choice([link.tenant, link.tenant, *self.tenants]))
            if endpoint:
                self._test(endpoint, link)

    # Made to meet. Each takes a tenant.

    def _repeat_a_test(self, tenant):
        """Another subscriber is tested under the same Idempotency-Key."""
        chosen = [self.races.member(tenant)] * 2 + [self.any_of(self.made_endpoints())]
        self.races.together(
            *(
                partial(self.calls.test, one, self.key_of(one.tenant), None, "first")
                for one in filter(None, chosen)
            )
        )

    def _test_a_failing_subscriber(self, tenant):
        if member := self.races.member(tenant):
            self.races.fail_for_a_while(member)
            self._test(member, self.key_of(tenant))
            self.wait()
            self.endpoint_calls.redrive(member)

    def _resend_what_is_pending(self, tenant):
        if member := self.races.member(tenant):
            self.races.fail_for_a_while(member)
            if event := self._tried(member):
                self._resend(event, member)
                self.calls.cancel_if_pending(event)

    def _pass_on_the_id_of_an_addressee(self, tenant):
        """Its copy waits for a retry meanwhile. Then the same is asked for the id's next owner."""
        member = self.races.member(tenant)
        if member and (event := self._accepted(member)):
            self.races.fail_for_a_while(member)
            self.calls.resend(event, member, None, "first")
            self.races.together(
                partial(self.calls.test, member, None, None, "first"),
                partial(self.endpoint_calls.pass_id_on, member),
            )
            if heir := self.any_of(one for one in self.made_endpoints() if one.id == member.id):
                self.calls.resend(event, heir, self.key_of(heir.tenant), "first")
                self.calls.test(heir, None, None, "first")

    def _erase_a_resent_body(self, tenant):
        member = self.races.member(self.random.choice([tenant, None]))
        if member and (event := self._accepted(member)):
            resend = partial(self.calls.resend, event, member, self.key_of(member.tenant))
            copy, _ = self.at_once(partial(resend, "first"), partial(resend, "first"))
            self.races.wait_for_attempts(lambda one: data_of(one) in event.markers, copy.asked[0][0].began)
            calls = [partial(resend, "second"), partial(self.calls.erase_body, event)]
            self.races.together(*calls, *([partial(self._resend, copy, member)] if copy.id else []))
            resend(None)

    def _outlive_a_link(self, tenant):
        if link := self.calls.make_link(tenant, read_only=self.random.random() < 0.3, seconds=60):
            self._use(link)
            if self.random.random() < 0.5:
                self.calls.revoke(link)
            else:
                self.world.sleep(max(0, link.expires_at - self.world.now()))
            self._use(link)

    def _revoke_a_links_maker(self, tenant):
        """It is making another link at that moment."""
        maker = self.tenant_calls.make_key(None, "operate")
        if maker.made.is_acknowledged:
            make = partial(self.calls.make_link, tenant, seconds=3600, maker=maker)
            first = make()
            self._use(first)
            second, _ = self.at_once(make, partial(self.calls.revoke, maker))
            self._use(first)
            self._use(second)

    def _erase_a_tenant_with_links(self, tenant):
        link = self.calls.make_link(tenant, seconds=3600)
        self.races.together(
            partial(self.calls.make_link, tenant),
            partial(self._use, link),
            partial(self.tenant_calls.erase, tenant),
        )
        self._use(link)
        if link:  # a slow revocation, which may read the link before the erasure removes it
            self.world.sleep(self.random.randint(30 * SECOND, 90 * SECOND))
            self.world.held_up.add(link.name)
            self.calls.revoke(link)

    def _accepted(self, member):
        self.receivers.tempers[member.urls[-1].value.rpartition("/")[2]] = Moody(self.random, MOODS[1])
        return self._tried(member)

    def _tried(self, member):
        """A new event, once an attempt of it to this subscriber is recorded. None if it was refused."""
        tenant = self.random.choice([member.tenant, member.tenant, None])
        event = self.event_calls.publish(
            tenant, broadcast=tenant is not member.tenant, topic=TOPICS[0], is_due=True
        )

        def is_recorded(attempt):
            is_wanted = data_of(attempt) in event.markers and attempt.headers.get("X-Token") == member.token
            return is_wanted and any(one.is_reply for one in self.world.observed.records[attempt.webhook_id])

        self.races.wait_for_attempts(is_recorded, event.began)
        return event if event.call else None
