import argparse
import multiprocessing
import sys

from tests.shapes.catalogue import COSTS, SHAPES, SLOWEST, run_part


def main():
    parser = argparse.ArgumentParser("python -m tests.shapes")
    choices = f"{', '.join(SHAPES)}; or costs, for all from {next(iter(COSTS))} on"
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"all by default: {choices}")
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    names = [one for name in options.names or SHAPES for one in (COSTS if name == "costs" else [name])]
    if unknown := [name for name in names if name not in SHAPES]:
        parser.error(f"no shape is named {unknown[0]}; choose from {choices}")

    parts = [(name, number) for name in dict.fromkeys(names) for number in range(len(SHAPES[name]))]
    slowest_first, rows = sorted(parts, key=lambda part: part[0] not in SLOWEST), {}
    # Each part has a new process, which gives its memory back when it ends.
    with multiprocessing.get_context("spawn").Pool(options.jobs, maxtasksperchild=1) as pool:
        for part, found, seconds in pool.imap_unordered(run_part, slowest_first):
            rows[part] = found
            print(
                f"{part[0]}, in {seconds:.0f} s:", *(row.result for row in found), sep="\n  ", file=sys.stderr
            )
    in_order = [row for part in parts for row in rows[part]]
    for header in dict.fromkeys(row.HEADER for row in in_order):
        print(f"\n{header}", *(row for row in in_order if header == row.HEADER), sep="\n")


if __name__ == "__main__":
    main()
