"""A job cancels, redrives or replays what matches a filter. Workers sweep through that page by page."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from hookledger.model.delivery import MailingRef
from hookledger.model.instructions import Redrive
from hookledger.model.run import Run
from hookledger.model.states import State
from hookledger.model.subscriber import Subscriber
from hookledger.model.tenant import TenantRef
from hookledger.model.work import WorkItem

Action = Literal["cancel", "redrive", "replay"]


class RunFilter(Struct, frozen=True, omit_defaults=True):
    since: int  # the times are those of publishing, and `until` is left out
    until: int
    tenant: TenantRef | None = None
    shared_topics: tuple[str, ...] = ()  # whose broadcasts count as the tenant's too
    topic: str | None = None
    type: str | None = None
    key: str | None = None

    def takes(self, run: Run) -> bool:
        is_shared = run.broadcast and run.topic in self.shared_topics
        return (
            self.since <= run.created_at < self.until
            and (self.tenant in (None, run.tenant) or is_shared)
            and self.topic in (None, run.topic)
            and self.type in (None, run.type)
            and self.key in (None, run.key)
        )


class Switch(Struct, frozen=True):
    """What every worker reads before it sends: the pause, and the filters of the jobs that are cancelling."""

    paused_at: int | None = None
    cancelling: dict[str, RunFilter] = {}  # by the job's id


class Job(Struct, frozen=True, omit_defaults=True, kw_only=True):
    action: Action = "redrive"
    # It has the job's id and start. Only that of a redrive has states.
    instruction: Redrive = field(name="order")
    # None for a subscriber's own redrive. That takes reminders too, by the due times below.
    runs: RunFilter | None = None
    since: int = 0
    until: int | None = None
    subscriber: str = ""
    subscriber_uid: str = field(default="", name="incarnation")
    include_accepted: bool = False
    tenant: TenantRef | None = None  # whose keys may see it. With `runs`, one of them asked for it.
    expected: int | None = None  # its count when it was made, if that could be found quickly
    cancelled: bool = False

    @classmethod
    def of_subscriber(cls, subscriber: Subscriber, instruction: Redrive) -> "Job":
        return cls(
            instruction=instruction,
            subscriber=subscriber.id,
            subscriber_uid=subscriber.uid,
            tenant=subscriber.tenant,
        )

    @property
    def id(self) -> str:
        return self.instruction.id


class Page(Struct, frozen=True):
    """What a job has selected from one page of runs, or of a subscriber's outstanding deliveries."""

    position: str | None  # of the next page. None after the last.
    selected: Sequence[MailingRef] = ()
    to_skip: Sequence[MailingRef] = ()
    sizes: dict[str, int] = {}


class JobProgress(Struct, frozen=True):
    """A thing is selected, then instructed, and counted once a worker has acted on it.

    None of these names is one that the first release stored, so a redrive that it began starts again. A
    delivery that it had already reopened is not selected twice.
    """

    position: str | None = ""  # None when all have been looked at
    selected: tuple[MailingRef, ...] = ()
    instructed: tuple[MailingRef, ...] = ()
    to_skip: tuple[MailingRef, ...] = ()  # those of the two that a worker will skip, which are not counted
    sizes: dict[str, int] = {}  # of those that stand for several deliveries, by their ids
    # A redrive of one subscriber counts by the outcome, and any other job in `others_done`.
    counts: dict[State, int] = {}
    reasons: dict[State, dict[str, int]] = {}
    others_done: int = 0
    moved_at: int = 0  # when a step last got anywhere

    @property
    def done(self) -> int:
        return self.others_done + sum(self.counts.values())

    @property
    def in_hand(self) -> int:
        return self._size_of((*self.selected, *self.instructed))

    @property
    def to_do(self) -> int:
        """Of what has been found so far."""
        return self.in_hand - len(self.to_skip)

    def with_page(self, page: Page) -> "JobProgress":
        return replace(
            self,
            position=page.position,
            selected=(*self.selected, *page.selected),
            to_skip=(*self.to_skip, *page.to_skip),
            sizes=self.sizes | page.sizes,
        )

    def done_but_for(self, waiting: Sequence[MailingRef]) -> "JobProgress":
        """Counts the others of those that are instructed."""
        kept = {one.id for one in (*self.selected, *waiting)}
        done = [one for one in self.instructed if one.id not in kept and one not in self.to_skip]
        return replace(
            self,
            instructed=tuple(waiting),
            to_skip=tuple(one for one in self.to_skip if one.id in kept),
            sizes={one: size for one, size in self.sizes.items() if one in kept},
            others_done=self.others_done + self._size_of(done),
        )

    def _size_of(self, mailings: Sequence[MailingRef]) -> int:
        return sum(self.sizes.get(one.id, 1) for one in mailings)


JobItem = WorkItem[Job, JobProgress]
