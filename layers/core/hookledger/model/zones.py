"""Which names of time zones are taken."""

import re
from zoneinfo import ZoneInfo

# The zone database has a few of these. Its EST is five hours behind UTC all year, which New York is not.
_ABBREVIATION = re.compile(r"(?!GMT|UCT)([A-Z]{2,3}T|[A-Z]{3}\d[A-Z]{3})", re.IGNORECASE)
# Files that lie among the zones on some machines.
_NO_ZONE = re.compile(r"localtime|posixrules|factory|(posix|right)/.*", re.IGNORECASE)


def check_zone(name: str) -> str:
    """Raises ValueError, with the cause, unless the name can mean only one thing."""
    if _ABBREVIATION.fullmatch(name):
        raise ValueError(
            "is an abbreviation, which does not say when the clocks change; give a place's IANA zone, such"
            " as America/New_York or Europe/Berlin"
        )
    try:
        if not _NO_ZONE.fullmatch(name) and ZoneInfo(name):
            return name
    except (KeyError, ValueError, OSError, TypeError):
        pass
    raise ValueError("must be an IANA zone, such as Europe/Berlin")
