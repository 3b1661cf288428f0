"""A subscriber's recent attempts, as a letter for each, the latest last.

It is empty while all is well, so that a healthy subscriber's acceptances need no write.
"""

Recent = str

ACCEPTED, FAILED = "A", "F"
KEPT = 20
CREDITED = 2  # of the acceptances before a first failure, so that one stray failure is not "most"
ALL_IS_WELL = 3 * ACCEPTED


def mostly_fails(recent: Recent) -> bool:
    """One unbroken run of failures was an outage, which the first acceptance ends."""
    has_recovered = recent.endswith(ACCEPTED) and ACCEPTED not in recent.strip(ACCEPTED)
    return 2 * recent.count(FAILED) > len(recent) and not has_recovered


def with_outcomes(recent: Recent, outcomes: Recent) -> Recent:
    latest = (recent + outcomes)[-KEPT:]
    is_well = FAILED not in latest or (latest.endswith(ALL_IS_WELL) and not mostly_fails(latest))
    return "" if is_well else latest
