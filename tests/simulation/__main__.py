import argparse
import functools
import multiprocessing
import sys
import time
from collections import Counter

from tests.kit.mutations import ALL
from tests.simulation.run import has_portal, has_tenants, verdict


def main():
    parser = argparse.ArgumentParser("python -m tests.simulation")
    parser.add_argument("--seeds", type=int, default=10_000)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=None)
    parser.add_argument(
        "--mutations", action="store_true", help="find the first seed that catches each broken rule"
    )
    parser.add_argument("--tenants", action="store_true", help="leave out the seeds that have no tenants")
    parser.add_argument("--portal", action="store_true", help="keep only those with tests, resends and links")
    options = parser.parse_args()
    seeds = range(options.first, options.first + options.seeds)
    seeds = [seed for seed in seeds if has_tenants(seed) or not options.tenants]
    seeds = [seed for seed in seeds if has_portal(seed) or not options.portal]
    began, reached, failures = time.monotonic(), Counter(), 0
    for mutation in ALL if options.mutations else [None]:
        with multiprocessing.get_context("spawn").Pool(options.jobs) as pool:
            verdicts = pool.imap(functools.partial(verdict, mutation), seeds, chunksize=5)
            if mutation:
                caught = next(
                    (f"seed {seed}, {fault[:60]}" for seed, fault, _ in verdicts if fault), "not caught"
                )
                print(f"{mutation}: {caught}", flush=True)
                continue
            for seed, fault, counts in verdicts:
                reached += counts
                failures += bool(fault)
                if fault:
                    print(f"seed {seed}: {fault}", flush=True)
    if not options.mutations:
        print(*(f"{count:>10,} {name}" for name, count in sorted(reached.items())), sep="\n")
        print(f"{len(seeds):,} seeds, {failures} broke a promise, {time.monotonic() - began:.0f} s")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
