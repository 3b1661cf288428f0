import argparse
import multiprocessing
import sys

from tests.shapes.catalogue import SHAPES, SLOWEST, run_part
from tests.shapes.rows import HEADER


def main():
    parser = argparse.ArgumentParser("python -m tests.shapes")
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"all by default: {', '.join(SHAPES)}")
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in SHAPES]:
        parser.error(f"no shape is named {unknown[0]}; choose from {', '.join(SHAPES)}")

    parts = [(name, number) for name in options.names or SHAPES for number in range(len(SHAPES[name]))]
    slowest_first, rows = sorted(parts, key=lambda part: part[0] not in SLOWEST), {}
    # Each part has a new process, which gives its memory back when it ends.
    with multiprocessing.get_context("spawn").Pool(options.jobs, maxtasksperchild=1) as pool:
        for part, found, seconds in pool.imap_unordered(run_part, slowest_first):
            rows[part] = found
            print(
                f"{part[0]}, in {seconds:.0f} s:", *(row.result for row in found), sep="\n  ", file=sys.stderr
            )
    print(f"\n{HEADER}", *(row for part in parts for row in rows[part]), sep="\n")


if __name__ == "__main__":
    main()
