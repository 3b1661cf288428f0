"""P11: what an erasure covers is gone from the moment that it reads as finished, and nothing else is."""

from collections import Counter

from tests.simulation.judging import grouped, instant, require
from tests.simulation.tenancy.check_deliveries import receivers_of, webhooks_of
from tests.simulation.tenancy.notes import Addressed, Change, data_of
from tests.simulation.tenancy.platform import MARKER
from tests.simulation.tenancy.timelines import FOR_EVER, before, may_be_gone, may_have_happened, possible


def _markers_in(changes):
    return set(MARKER.findall(" ".join(value for _, value in changes)))


def _last_markers(changes):
    """None if it is not certain which change came last."""
    values = set(possible(changes, FOR_EVER, before(FOR_EVER)))
    is_certain = len(values) == 1 and any(call.is_acknowledged for call, _ in changes)
    return set(MARKER.findall(values.pop())) if is_certain else set()


class ErasureChecks:
    def __init__(self, scenario):
        self.scenario, self.world = scenario, scenario.world
        self.reached = Counter()

    def check(self):
        scenario, world = self.scenario, self.world
        self.replies = {
            attempt.reply.excerpt.split()[0]: (attempt, endpoint)
            for attempt, endpoint in receivers_of(scenario)
            if attempt.reply and attempt.reply.excerpt
        }
        self.webhooks = webhooks_of(scenario)
        stored_keys = [one for one in world.first_written if one.startswith("hlk_")]
        require(not stored_keys, "a key was stored as it is", stored_keys)
        for erasure_id in world.erasures:
            erasure = world.api("GET", f"/v1/erasures/{erasure_id}").ok()
            require(erasure["state"] == "finished", "P11: an erasure never finished", erasure)
        erasable = set()
        for erasing in scenario.erasings:
            erasable |= self._erasing(erasing)
        for erasure in (one for one in world.erasures.values() if one["kind"] == "subscriber"):
            erasable |= self._with_earlier_owners(erasure)
        missing = self._kept() - erasable - set(world.scans[-1].markers)
        require(
            not missing,
            "P11: what nothing erased is gone",
            {one: world.first_written.get(one) for one in missing},
        )
        self._count_packs()
        return self.reached

    def _erasing(self, erasing):
        """Gives the markers that it may have erased."""
        kind, target, call = erasing.kind, erasing.target, erasing.call
        if kind == "reminder":  # of a PUT that overlaps the call, either may come first
            told = [call.answer.get("tenant")]
            stored = [one["tenant"] for one in self._stored_during(call, target)]
            erased = self._of_reminder(target, told, lambda put: put.ended <= call.began)
            erasable = self._of_reminder(target, told + stored, lambda put: put.began <= call.ended)
        else:
            markers_of = {"tenant": self._of_tenant, "subscriber": self._of_endpoint, "run": self._of_event}
            erased = erasable = markers_of[kind](target)
        if call.is_acknowledged:
            self._is_gone(erased, erasing.erasure_id, since=call.ended)
        if kind in ("tenant", "run"):  # even if its caller was never told
            for erasure in self._stored_during(call, target.id):
                self._is_gone(erased, erasure["id"])
        if kind == "subscriber" and call.status == 404:
            left = erased & set(self.world.scans[-1].markers)
            require(not left, "P11: nothing was said to be left, but something is", left, erasing)
        return erasable if call.may_have_applied else set()

    def _stored_during(self, call, target):
        named = (one for one in self.world.erasures.values() if one["target"] == target)
        return [one for one in named if call.began <= instant(one["created_at"]) <= call.ended]

    def _with_earlier_owners(self, erasure):
        """A subscriber's erasure covers those of its tenant that had the id before it."""
        markers = set()
        for one in self.scenario.made_endpoints():
            is_named = (one.id, one.tenant and one.tenant.id) == (erasure["target"], erasure["tenant"])
            if is_named and self.world.first_written[one.token][0] <= instant(erasure["created_at"]):
                markers |= self._of_endpoint(one)
        self._is_gone(markers, erasure["id"])
        return markers

    def _is_gone(self, markers, erasure_id, since=0):
        world, erasure = self.world, self.world.erasures[erasure_id]
        since = max(since, world.finished_at[erasure_id])
        for scan in (one for one in world.scans if erasure_id in one.finished and one.at >= since):
            left = {one: scan.markers[one] for one in sorted(markers) if one in scan.markers}
            require(not left, "P11: the table holds what was erased", left, scan.at, erasure)
        written = {one: world.last_written[one] for one in sorted(markers) if one in world.last_written}
        late = {one: when for one, when in written.items() if when[0] > since}
        require(not late, "P11: the table holds what was erased", late, erasure)
        self.reached[f"erased: {erasure['kind']}"] += bool(written)
        copies = {webhook_id for webhook_id, one in self.webhooks.items() if one.original}
        self.reached["erased: a reply to a copy"] += erasure["kind"] == "run" and any(
            self.replies[one][0].webhook_id in copies for one in written if one in self.replies
        )
        self.reached["erased: a link"] += any(one.startswith("api-key#") for one in written)
        for at, (partition, _) in written.values():
            if at > instant(erasure["created_at"]):
                self.reached[f"outwaited: {partition.partition('#')[0]}"] += 1

    def _of_tenant(self, tenant):
        scenario = self.scenario
        markers = _markers_in(tenant.names) | {key.name for key in scenario.keys if key.tenant is tenant}
        markers.update(*(self._of_endpoint(one) for one in scenario.endpoints if one.tenant is tenant))
        markers.update(*(self._of_event(one) for one in scenario.events if one.tenant is tenant))
        return markers

    def _of_endpoint(self, endpoint):
        markers = _markers_in(endpoint.urls + endpoint.secrets) | endpoint.fixed_markers
        markers |= {one.marker for one in self.scenario.contents if one.to is endpoint}
        return markers | {marker for marker, (_, to) in self.replies.items() if to is endpoint}

    def _of_event(self, event):
        """With the replies to its copies. A test event's data is the catalogue's, which keeps it."""
        if not isinstance(event, Addressed):
            return self._with_replies(event.markers)
        ids = {webhook_id for webhook_id, one in self.webhooks.items() if one.root is event}
        return {marker for marker, (one, _) in self.replies.items() if one.webhook_id in ids}

    def _of_reminder(self, name, tenant_ids, is_in_time):
        """What another tenant had under its id is not covered."""
        return self._with_replies(
            one.marker
            for one in self.scenario.contents
            if one.reminder == name
            and is_in_time(one.call)
            and (one.to.tenant is None or one.to.tenant.id in tenant_ids)
        )

    def _with_replies(self, payloads):
        payloads = set(payloads)
        return payloads | {marker for marker, (one, _) in self.replies.items() if data_of(one) in payloads}

    def _kept(self):
        """What was stored, and what no call then replaced, deleted or revoked."""
        scenario = self.scenario
        kept = {one for one in self.replies if one in self.world.first_written}
        kept |= {event.request["data"] for event in scenario.published()}
        kept |= {
            k.name for k in scenario.keys if k.made.is_acknowledged and not may_have_happened(k.revoking)
        }
        for tenant in scenario.tenants:
            kept |= _last_markers(tenant.names)
        for changes in scenario.examples.values():
            kept |= _last_markers([Change(call, example or "") for call, example in changes])
        for one in (one for one in scenario.endpoints if not may_be_gone(one, FOR_EVER)):
            kept |= _last_markers(one.urls) | _last_markers(one.secrets) | one.fixed_markers
        for contents in grouped(scenario.contents, lambda one: one.reminder).values():
            kept |= _last_markers([Change(one.call, one.marker) for one in contents])
        return kept

    def _count_packs(self):
        """Those that lost the replies of several subscribers, and kept another's."""
        world = self.world
        packed = [one for one in self.replies if "pack." in world.first_written.get(one, (0, ("", "")))[1][1]]
        for markers in grouped(packed, lambda one: world.first_written[one][1]).values():
            left = sum(one in world.scans[-1].markers for one in markers)
            self.reached["erasures shared a pack"] += 0 < left < len(markers) - 1
