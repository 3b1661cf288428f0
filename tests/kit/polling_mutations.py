"""Ways of breaking polling, each with what the simulation's checker must say of it."""

from hookledger.engine.backlogs import choosing
from hookledger.engine.backlogs.offering import Offerer
from hookledger.engine.direct.handing_over import HandOvers
from hookledger.ledger.backlogs import Backlogs
from hookledger.ledger.work import Store
from hookledger.operations import polling, subscribers

_FAULTS = {
    "R19 an offer is not stored": (
        "P15: it ended unaccepted, for no reason",
        (Offerer._offer, {'ctx.ledger.offers.store(turn.uid, "open", stored, ctx.deadline)': "pass"}),
    ),
    "a poll takes a backlog that another owns": (
        "P15: offered again within its lease",
        (Store.claim_if_free, {"{UNLEASED} AND": "(claims >= :now OR claims < :now) AND"}),
    ),
    "an offer has no intent": (
        "P15: offered twice under at_most_once",
        (Offerer._offer, {"if attempt.intent]": "if False]", "it.intent, it.tenant": "0, it.tenant"}),
    ),
    "an acknowledgement is answered before it is stored": (
        "P15: an acknowledgement was lost",
        (Offerer._record, {"self._recorder.add(recipient, record)": "recipient.apply(record)"}),
    ),
    "a version that lapsed does not hold its key": (
        "P13: offered before a lower version had ended",
        (choosing.choose, {"blockers.get(one) if subscriber.ordered else None": "None"}),
    ),
    "a quiet backlog is not told of an entry": (
        "P15: an empty poll, though a webhook was waiting",
        (Backlogs.must_be_told, {"quiet_of(item) is not None": "False"}),
    ),
    "a poll ignores the pause": (
        "P15: offered in a pause",
        (polling.poll, {"or ctx.is_paused()": ""}, Offerer.poll, {"ctx.is_paused() or": ""}),
    ),
    "a poller is sent to": ("P15: a poller was sent to", (HandOvers._take, {"subscriber.is_polled or": ""})),
    "what waits does not follow a poller to its URL": (
        "P15: it did not follow its subscriber to a URL",
        (subscribers._freed_by, {"old.is_polled or": ""}),
    ),
}
POLLING_FAULTS = {name: mutation for name, (_, mutation) in _FAULTS.items()}
POLLING_COMPLAINTS = {name: complaint for name, (complaint, _) in _FAULTS.items()}
