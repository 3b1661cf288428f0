"""What must not grow with the traffic."""

from hookledger.model.times import MINUTE
from tests.kit.tenants import tenant
from tests.shapes.statistics import chart


def test_a_chart_takes_the_same_reads_at_ten_times_the_traffic():
    (row,) = chart()
    assert row.met, row.result


def test_a_broadcast_writes_no_sheet_for_each_tenant(make_platform):
    def sheets_written(tenants):
        world = make_platform()
        world.start_feed()
        for number in range(tenants):
            tenant(world, f"t{number}")
            world.subscribe(f"s{number}", tenant=f"t{number}")
        world.send(broadcast=True)
        world.advance(3 * MINUTE)
        return sum(item["pk"]["S"].startswith("tally#") for item in world.items())

    assert sheets_written(12) == sheets_written(120) > 0
