"""What earlier releases recorded is found by the searches that came after them."""

import pytest

from tests.releases.opening import Capture


@pytest.mark.parametrize("name", ["format_1", "format_2/basics", "format_2/tenants"])
def test_old_attempts_are_found_by_outcome_and_by_webhook_id(make_world, name):
    world, searched = Capture(name).open(make_world), 0
    for subscriber in world.listed("/v1/subscribers")[:12]:
        whose = {"tenant": subscriber["tenant"]} if subscriber["tenant"] else {"subscriber": subscriber["id"]}
        log = world.listed("/v1/attempts", **whose)
        failed = [one for one in log if one["kind"] != "accepted"]
        assert world.listed("/v1/attempts", outcome="failed", **whose) == failed
        for one in [*log[:2], *failed[-2:]]:
            (found,) = world.listed("/v1/deliveries", webhook_id=one["webhook_id"], **whose)
            assert found == {field: one[field] for field in found}
            searched += 1
    assert searched
