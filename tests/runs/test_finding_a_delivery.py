"""A subscriber's chunk is found through an index, which can lag."""

import pytest

from tests.kit.world import names

EVERYONE = names(21)
MEMBERS = EVERYONE[1:-1:2]


@pytest.mark.parametrize("missing", [(), (0,), (2, 3), (4,), range(5)], ids=str)
def test_each_member_and_nobody_else_is_found_whichever_rosters_the_index_lacks(make_world, missing):
    world = make_world(chunk_size=2)
    world.subscribe(*MEMBERS)
    run = world.send()
    world.drain()

    def lagging(name, apply, request):
        if name != "query" or "rosters#" not in str(request):
            return apply()
        request["Limit"] = 100
        shown = [item for item in apply()["Items"] if int(item["pk"]["S"][-7:]) not in missing]
        return {"Items": shown[:1]}

    with world.watching(lagging):
        found = [
            one for one in EVERYONE if world.api("GET", f"/v1/runs/{run}/deliveries/{one}").status == 200
        ]
    assert found == MEMBERS
