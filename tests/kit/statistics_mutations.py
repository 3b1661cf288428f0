"""Ways of breaking R18, which show only after a death, a race or a stall."""

from hookledger.engine.statistics import tallying
from hookledger.ledger.observations import Talliers
from hookledger.ledger.sheets import Sheets

MISCOUNTS = {
    "a minute is marked before its observations": (
        Talliers.add,
        {
            "write_many(list(rows))": "token()",
            "write_many(marks)": "write_many(marks); self._table.write_many(list(rows))",
        },
    ),
    "a mark is taken off before the tally": (
        tallying.advance,
        {"list(of_one_hour)": "[store.unmark({one: changed[one]}) or one for one in of_one_hour]"},
    ),
    "a newer mark is taken off": (
        Talliers.add,
        {"_mark_key(one, self._table.token())": "_mark_key(one, 'same')"},
    ),
    "a stalled tallier reads on": (tallying._write, {"not ctx.has_time()": "False"}),
    "a stalled tallier writes over another": (
        Sheets.put_if_unchanged,
        {'"write_id = :seen"': '"write_id = :seen OR attribute_exists(pk)"'},
    ),
}
