"""`hookledger stats` and `hookledger worst`."""

import json

import pytest

from hookledger.model.times import HOUR
from tests.kit.tenants import tenant


@pytest.fixture
def world(make_world):
    world = make_world(retry_schedule=[5])
    world.start_feed()
    return world


@pytest.fixture
def sent(world):
    tenant(world, "acme")
    world.subscribe("[red]bad", "good", tenant="acme")
    world.receivers.script("[red]bad", 500)
    world.send(tenant="acme")
    world.advance(HOUR)


def lines(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def test_stats_gives_the_total_and_each_step_that_had_attempts(cli, sent):
    shown = lines(cli("stats").ok())
    assert {"Events 1, of which 0 to nobody", "Accepted 1 (33.3%)", "Failed deliveries 1"} < set(shown)
    assert shown[-1].endswith("3 33.3% 18 ms 18 ms http_500 2")
    assert "Accepted 1 (100%)" in lines(cli("stats --subscriber good --step day").ok())
    assert json.loads(cli("stats --tenant acme --json").ok())["total"]["attempts"] == 3


def test_worst_names_who_is_failing(cli, sent):
    assert lines(cli("worst").ok())[-1] == "[red]bad acme 2 1 http_500 2"
    assert lines(cli("worst --by tenant").ok())[-1] == "acme 2 1 http_500 2"
    assert json.loads(cli("worst --json").ok())["subscriber"] == "[red]bad"


def test_they_say_when_there_is_nothing(cli):
    assert "Counted since nothing has been counted yet" in lines(cli("stats").ok())
    assert cli("worst").ok() == "None.\n"
