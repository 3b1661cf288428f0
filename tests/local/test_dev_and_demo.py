"""`hookledger dev` and `hookledger demo` as a user runs them: real processes, sockets and clocks."""

import io
import os
import signal
import socket
import subprocess
import threading
from collections import Counter
from datetime import UTC, datetime, timedelta

import httpx
import pytest
from rich.console import Console

from hookledger import ApiError
from hookledger.local import demo, receiver
from hookledger.local.server import HttpResponse, serving
from tests.kit.commands import hookledger
from tests.kit.processes import HOOKLEDGER, dev, ministack
from tests.kit.sockets import eventually
from tests.kit.world import names


def subscribe(client, url, ids):
    results = client.put_subscribers({"id": one, "url": f"{url}/{one}", "topics": ["t"]} for one in ids)
    assert {result.status for result in results} == {201}


def test_the_demo_ends_with_ledger_and_receiver_agreeing():
    ran = subprocess.run(
        [HOOKLEDGER, "demo", "--subscribers", "1200"], capture_output=True, text=True, check=False
    )
    assert (ran.returncode, ran.stderr) == (0, "")
    assert "all 1,200 accounted for, none lost" in ran.stdout
    assert "1 killed in mid-chunk" in ran.stdout


def test_the_demo_fails_when_the_receiver_missed_someone(monkeypatch):
    honest = receiver.Receiver.account

    def forgetful(self):
        account = honest(self)
        del account.acceptances[demo.KEY, "customer-000003"]
        return account

    monkeypatch.setattr(receiver.Receiver, "account", forgetful)
    monkeypatch.setattr(demo, "DiesOnce", lambda sender, _: sender)
    printed = io.StringIO()
    with demo.demo(Console(file=printed), 5) as (agreed, _, _):
        assert not agreed
    assert "not true that the same subscribers accepted" in printed.getvalue()


def test_workers_run_side_by_side():
    together = threading.Barrier(4)

    def waits_for_the_others(request):
        together.wait(2.5)
        return HttpResponse(200)

    with serving(waits_for_the_others) as url, dev(env={"HOOKLEDGER_CHUNK_SIZE": "1"}) as stack:
        subscribe(stack.client, url, names(4))
        run = stack.client.wait(stack.client.publish("t", "k", 1, "type", {}).id, timeout=60, interval=0.05)
        assert run.counts.accepted == 4


def test_dev_takes_its_key_from_the_environment_refuses_public_addresses_and_stops_cleanly():
    with dev(env={"HOOKLEDGER_API_KEY": "mine"}) as stack:
        assert "HOOKLEDGER_API_KEY" not in stack.env
        with pytest.raises(ApiError, match="--allow-public"):
            stack.client.put_subscriber("a", url="https://8.8.8.8/", topics=[])
        too_large = httpx.post(
            f"{stack.env['HOOKLEDGER_URL']}/v1/events", content=b" " * 7_000_000, trust_env=False
        )
        assert too_large.json()["status"] == 413
        eventually(lambda: stack.client.status().last_ticks["infrai"])
        stack.process.send_signal(signal.SIGTERM)
        assert stack.process.wait(30) == 0


def test_dev_refuses_contradictory_settings_and_a_taken_port():
    def refusal(*arguments, **env):
        ran = subprocess.run(
            [HOOKLEDGER, "dev", *arguments], env=os.environ | env, capture_output=True, timeout=60
        )
        assert ran.returncode == 2
        return ran.stderr.decode()

    assert "at least twice" in refusal(HOOKLEDGER_WORKER_TIMEOUT_SECONDS="20")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "cannot listen" in refusal("--port", str(taken.getsockname()[1]))


@pytest.mark.parametrize("guarantee", ["at_least_once", "at_most_once"])
def test_a_real_kill_in_mid_run_loses_nobody(tmp_path, guarantee):
    ids, seen, victims, lock = names(500), [], [], threading.Lock()

    def kills_at_the_200th(request):
        with lock:
            seen.append((request.path[1:], request.headers["webhook-id"]))
            if len(seen) == 200:
                victims[0].send_signal(signal.SIGKILL)
        return HttpResponse(200)

    env = {"HOOKLEDGER_CHUNK_SIZE": "50", "HOOKLEDGER_LANES": "2"}
    with ministack(tmp_path) as endpoint, serving(kills_at_the_200th) as url:
        with dev("--dynamodb-endpoint", endpoint, env=env) as first:
            victims.append(first.process)
            subscribe(first.client, url, ids)
            run_id = first.client.publish("t", "k", 1, "type", {}, guarantee=guarantee).id
            assert first.process.wait(60) == -signal.SIGKILL
        assert len(seen) < len(ids)
        with dev("--dynamodb-endpoint", endpoint, env=env) as second:
            run = second.client.wait(run_id, timeout=90, interval=0.1)
            unknown = {delivery.subscriber for delivery in second.client.deliveries(run_id, state="unknown")}

    posts = Counter(subscriber for subscriber, _ in seen)
    assert len(set(seen)) == len(posts), "a delivery changed its webhook-id"
    assert set(posts) | unknown == set(ids)
    assert run.counts.accepted + len(unknown) == len(ids)
    if guarantee == "at_most_once":
        assert (max(posts.values()), bool(unknown)) == (1, True)
    else:
        assert (max(posts.values()), unknown) == (2, set())


def test_on_sqs_a_run_a_retry_and_a_far_reminder_need_nothing_of_infrai():
    statuses = iter([500])
    with (
        serving(lambda _: HttpResponse(next(statuses, 200))) as url,
        dev("--queue", "sqs", env={"HOOKLEDGER_CHUNK_SIZE": "1", "HOOKLEDGER_HORIZON_SECONDS": "1"}) as stack,
    ):
        client = stack.client
        client.put_subscribers({"id": str(n), "url": url, "topics": ["t"]} for n in range(20))
        client.put_reminder("r", datetime.now(UTC) + timedelta(seconds=3), "t", 1, subscriber="0")
        assert (
            client.wait(client.publish("t", "k", 1, "t", {}).id, timeout=60, interval=0.1).counts.accepted
            == 20
        )
        eventually(lambda: client.reminder("r").state == "accepted")
        assert client.status().last_ticks["infrai"] is None
        printed = hookledger("status", stack.env).ok()
        assert ("sqs" in printed, "infrai" in printed.lower()) == (True, False)
