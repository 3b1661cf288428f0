"""W3C Trace Context. hookledger makes no span of its own, and passes the publisher's on as it came."""

import re

HEADER = "traceparent"
# A later version may add fields, which are kept as long as they are short.
_TRACEPARENT = re.compile(
    r"(?!ff)(?P<version>[0-9a-f]{2})-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}"
    r"(?P<more>-[!-+\--~]{0,72})?"
)


def first_valid(*given: object) -> str | None:
    """One that is not valid is ignored, as the standard says, so that tracing never fails a request."""
    for value in given:
        parts = _TRACEPARENT.fullmatch(value.strip(" \t")) if isinstance(value, str) else None
        if parts and not (parts["version"] == "00" and parts["more"]):
            return parts[0]
    return None


def trace_id(traceparent: str) -> str:
    return traceparent.split("-")[1]
