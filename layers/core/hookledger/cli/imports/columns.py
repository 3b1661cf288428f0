"""Which field each column of a user's file holds.

Every sender names its filters and credentials differently, and one that is left out sends a customer what
is not theirs. So a column is left out only if its name says that it is a mere description.
"""

import functools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher

from hookledger.views import Fault

LEFT_OUT_KEPT = 50
# Headings that say whose a row is. None of them is descriptive: `customer_id` is here, but not `Customer`.
_HOLDERS = "app|application|account|org|organi[sz]ation|workspace|team|project|client|merchant|consumer|shop"
TENANT_HINT = (
    f"tenant|^({_HOLDERS})(id|uu?id|ref|slug|code)?$|^(customer|company|owner|user)(id|ref|slug|code)$"
)
# The others of these mostly describe a row, so they are left out unless a value names a tenant.
MAY_NAME_A_TENANT = re.compile(rf"{TENANT_HINT}|^(customer|company|owner|account)(name|uu?id|no|number)?$")
# Unless its value shows otherwise: a list of names, an object with such a member, or a secret.
_MORE_THAN_A_DESCRIPTION = re.compile(
    r'^\[\s*["{]|whsec_|"[\w-]{0,40}(secret|auth|token|password|header|filter|event|channel)[\w-]{0,40}"\s*:',
    re.IGNORECASE,
)


class BadHeading(Exception):
    def __init__(self, heading: str, cause: str) -> None:
        self.fault = Fault(heading.strip(), cause)


@dataclass(frozen=True)
class Columns:
    """The fields that a file may have, and what people also call them."""

    known: Sequence[str]
    aliases: Mapping[str, str] = field(default_factory=dict)
    ignored: Sequence[str] = ()
    # For each field, a pattern for headings that may mean it. None: leave out every unknown column.
    hints: Mapping[str, str] | None = None
    lists: Sequence[str] = ()  # the fields whose cells are lists
    filters: Sequence[str] = ()  # the other fields that choose which events a subscriber gets
    plural: str = ""  # what a JSON file may call its list of these rows
    bare_ids: bool = False  # whether a file with no header is a list of ids
    units: Mapping[str, str] = field(default_factory=dict)  # of the fields whose cells are numbers
    exact: Sequence[str] = ()  # the fields in which a space at either end may be part of the value
    id_field: str = "id"  # every row has it, so it tells a header from a title, and a row from an answer
    descriptive: re.Pattern[str] = re.compile("")  # the squashed headings that are safe to leave out
    risk: str = "narrow, sign or authenticate a delivery"  # what any other unknown column may do
    only_in_rows: Sequence[str] = ()  # names that are refused beside a JSON file's list of rows
    # Headings of known fields that only describe a row. Their values are checked as left-out ones are.
    describing: Sequence[str] = ()
    left_out: set[str] = field(default_factory=set)  # the unknown columns that were met

    @functools.cached_property
    def _names(self) -> dict[str, str | None]:
        names: dict[str, str | None] = {squashed(name): name for name in self.known}
        names |= {squashed(alias): name for alias, name in self.aliases.items()}
        return names | dict.fromkeys(map(squashed, self.ignored))

    def knows(self, heading: str) -> str | None:
        return self._names.get(squashed(heading))

    def is_unknown(self, heading: str) -> bool:
        """Neither a field, nor one that the user has said to leave out."""
        return squashed(heading) not in self._names

    def steers_nothing(self, heading: str) -> bool:
        """Whether a filter, a credential or an owner in this column would go unheeded."""
        return self.is_unknown(heading) or (
            squashed(heading) in self.describing and bool(self.knows(heading))
        )

    def fields_for(self, headings: Sequence[str]) -> list[str | None]:
        """None for a column to leave out."""
        names = [self.knows(heading) for heading in headings]
        for heading, name in zip(headings, names, strict=True):
            if name and names.count(name) > 1:
                raise BadHeading(heading, f"is one of two columns for {name}")
        if self.hints is None:
            return names
        unknown = [one.strip() for one in headings if one.strip() and squashed(one) not in self._names]
        meanings = {heading: self._may_mean(heading, names) for heading in unknown}
        doubtful = [one for one in unknown if meanings[one] or not _is_descriptive(one, self.descriptive)]
        if doubtful:
            raise BadHeading(doubtful[0], self._way_out(doubtful, meanings[doubtful[0]]))
        self.left_out.update(unknown[: LEFT_OUT_KEPT - len(self.left_out)])
        return names

    def check_left_out(self, heading: str, value: str) -> None:
        """For one cell of a column that is left out by its name, or is kept only as a description."""
        if self.hints is None or not self.steers_nothing(heading):
            return
        # To Stripe, `object` is the kind of row. To others it is the kind of thing that is followed.
        names_a_filter = squashed(heading) == "object" and not re.search(r"(?i)endpoint|hook|subscri", value)
        if value and (names_a_filter or _MORE_THAN_A_DESCRIPTION.search(value)):
            if name := self.knows(heading):
                raise BadHeading(
                    heading,
                    f"holds what may {self.risk}, and would only be stored. If that is right, give"
                    f" --read-column {f'{heading.strip()}={name}'!r}; or else change the file, or give"
                    f" --ignore-column {heading.strip()!r}",
                )
            raise BadHeading(heading, self._way_out([heading.strip()], None))

    def is_only_for_rows(self, heading: str) -> bool:
        name = self._names.get(squashed(heading), heading)
        if name is not None and "tenant" in self.known and MAY_NAME_A_TENANT.search(squashed(name)):
            return True
        return name is not None and squashed(name) in map(squashed, [*self.only_in_rows, "dry_run"])

    def names_tenant_within(self, holder: str, heading: str) -> bool:
        """For a member of an object, such as `meta`, that stands beside a JSON file's list of rows."""
        return self.steers_nothing(holder) and MAY_NAME_A_TENANT.search(squashed(heading)) is not None

    def _may_mean(self, heading: str, present: Sequence[str | None]) -> str | None:
        hinted = [name for name, hint in (self.hints or {}).items() if re.search(hint, squashed(heading))]
        misspelled = [name for name in self.known if name not in present and _resembles(heading, name)]
        return next(iter(hinted + misspelled), None)

    def _way_out(self, doubtful: Sequence[str], meant: str | None) -> str:
        first, *others = doubtful[:LEFT_OUT_KEPT]
        cause = f"may mean {meant}" if meant else f"is not known, and may {self.risk}"
        cause += f", which is in {self.units[meant]}" if meant and meant in self.units else ""
        reading = f"{first}={meant if meant in self.known else 'FIELD'}"
        also = f". The same goes for {', '.join(map(repr, others))}" if others else ""
        return (
            f"{cause}; change the file, or give --read-column {reading!r} or --ignore-column {first!r}{also}"
        )


@functools.lru_cache(1024)
def _is_descriptive(heading: str, descriptive: re.Pattern[str]) -> bool:
    return not squashed(heading) or descriptive.fullmatch(squashed(heading)) is not None


@functools.lru_cache(1024)
def _resembles(heading: str, name: str) -> bool:
    return SequenceMatcher(None, squashed(heading), squashed(name)).ratio() >= 0.75


@functools.lru_cache(1024)
def squashed(name: str) -> str:
    return re.sub(r"[\W_]", "", name).lower()
