"""What the pytest fixture takes to start and to jump: `python -m tests.benchmarks.fixture`."""

import contextlib
import json
import statistics
import subprocess
import sys
import time
from datetime import timedelta

PROCESSES = 3


def measure():
    seconds = {}

    @contextlib.contextmanager
    def timing(name):
        wall, cpu = time.perf_counter(), time.process_time()
        yield
        seconds[name] = time.perf_counter() - wall, time.process_time() - cpu

    def start():
        hookledger = Hookledger(server, {}, seed="benchmark")
        hookledger.client.put_subscriber("acme", url="https://acme.example.com/", topics=[])
        return hookledger

    def jump(name, days, due_on):
        with contextlib.closing(start()) as hookledger:
            for day in due_on:
                due_at = hookledger.now + timedelta(days=day)
                hookledger.client.put_reminder(f"day-{day}", due_at, "due", {}, subscriber="acme")
            with timing(name):
                hookledger.advance(days=days)
            assert len(hookledger.delivered()) == len(due_on)

    with contextlib.ExitStack() as parts:
        with timing("the first start"):
            from hookledger.testing import Hookledger
            from hookledger.testing.server import listening

            server = parts.enter_context(listening())
            start().close()
        with timing("a later start"):
            start().close()
        jump("21 days, one reminder", 21, [21])
        jump("three years, 36 reminders", 1096, range(30, 1096, 30))
        jump("three years, 1,096 reminders", 1096, range(1, 1097))
    return seconds


if __name__ == "__main__":
    if sys.argv[1:] == ["once"]:
        print(json.dumps(measure()))
    else:
        command = [sys.executable, "-m", __spec__.name, "once"]
        runs = [json.loads(subprocess.check_output(command)) for _ in range(PROCESSES)]
        for name in runs[0]:
            wall, cpu = (statistics.median(run[name][which] for run in runs) for which in (0, 1))
            print(f"{name}: {wall:.3f} s, {cpu:.3f} s of CPU")
