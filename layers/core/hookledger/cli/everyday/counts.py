"""Counts of deliveries, as words and as a progress bar."""

import contextlib
from collections.abc import Callable, Iterator

from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

from hookledger import views
from hookledger.cli.output import err
from hookledger.model.states import STATES


def deliveries(count: int, *, is_exact: bool = True) -> str:
    return f"{'' if is_exact else 'up to '}{count:,} {'delivery' if count == 1 else 'deliveries'}"


def counted(counts: views.Counts) -> str:
    return ", ".join(f"{n:,} {name}" for name in STATES if (n := getattr(counts, name))) or "nobody"


@contextlib.contextmanager
def bar(at_first: str, json: bool) -> Iterator[Callable[[int, int | None, str], None]]:
    """Gives a function that takes how many are done, of how many if that is known, and what to say."""
    columns = BarColumn(20), TaskProgressColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=err, transient=True, disable=json or not err.is_terminal) as progress:
        task = progress.add_task(at_first, total=None)
        yield lambda done, total, words: progress.update(task, total=total, completed=done, description=words)


@contextlib.contextmanager
def progress_bar(at_first: str, json: bool) -> Iterator[Callable[[views.Counts], None]]:
    with bar(at_first, json) as update:

        def draw(counts: views.Counts) -> None:
            if counts.total:
                update(counts.total - counts.pending, counts.total, counted(counts))

        yield draw
