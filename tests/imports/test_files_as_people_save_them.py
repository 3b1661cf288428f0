"""A file as people save it gives the same result as a clean one, or a message that names the cause."""

import json
import stat

import pytest

from hookledger.model.times import DAY
from tests.kit.commands import importing

SECRET = "whsec_" + "A" * 32
CLEAN = f"""id,url,topics,event_types,headers,secret
007,https://a.test/a,"shipments,invoices",,"{{""X-A"": ""1""}}",{SECRET}
Zoë,https://b.test/b,shipments,shipment.lost,,
"""
OBJECTS = [
    {
        "id": "007",
        "url": "https://a.test/a",
        "topics": ["shipments", "invoices"],
        "headers": {"X-A": "1"},
        "secret": SECRET,
    },
    {
        "id": "Zoë",
        "url": "https://b.test/b",
        "topics": ["shipments"],
        "event_types": ["shipment.lost"],
        "keys": None,
    },
]
EXPECTED = [
    ("007", "https://a.test/a", ["shipments", "invoices"], None, None, ["X-A"]),
    ("Zoë", "https://b.test/b", ["shipments"], None, ["shipment.lost"], []),
]
SEMICOLONS = f"""id;url;topics;event_types;headers;secret
007;https://a.test/a;shipments,invoices;;"{{""X-A"": ""1""}}";{SECRET}
Zoë;https://b.test/b;shipments;shipment.lost;;
"""
HEADER, FIRST, SECOND = CLEAN.splitlines(keepends=True)
SAVED = {
    "clean.csv": CLEAN,
    "mark and CRLF.csv": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old Mac.csv": CLEAN.replace("\n", "\r"),
    "semicolons.csv": "sep=;\n" + SEMICOLONS,
    "tabs.txt": SEMICOLONS.replace(";", "\t"),
    "headings.csv": " ID , Url,Topic,Event Types,HEADERS,Secret \n" + FIRST + SECOND,
    "title.csv": "[Export] Subscribers; by id,,,\n\nMade on 1/2/2030\n" + CLEAN,
    "blank rows.csv": HEADER + "\n,,,,,\n" + FIRST + "  \n" + SECOND + "\n\n",
    "spaces.csv": CLEAN.replace("007,", " 007\xa0, ")
    .replace("shipments,invoices", "shipments, invoices,")
    .replace('/a,"', '/a, "'),
    "more columns.csv": HEADER.replace("\n", ",Remarks,Signed up\n")
    + FIRST.replace("\n", ",x,y\n")
    + SECOND.replace("\n", ",,\n"),
    "trailing commas.csv": CLEAN.replace("\n", ",,\n"),
    "short row.csv": CLEAN.replace("shipment.lost,,\n", '"shipment.lost"\n'),
    "short row with semicolons.csv": SEMICOLONS.replace("lost;;\n", "lost\n"),
    "psql.txt": SEMICOLONS.replace(";", " | ")
    .replace("\n", "\n----+----\n", 1)
    .replace('"{""X-A"": ""1""}"', '{"X-A": "1"}')
    + "(2 rows)\n\n",
    "row numbers.csv": f",{HEADER}0,{FIRST}1,{SECOND}",
    "joined.csv": HEADER + FIRST + HEADER + FIRST + SECOND,
    "guarded zeros.csv": CLEAN.replace("007", '"=""007"""'),
    "database.csv": CLEAN.replace("shipments,invoices", "{shipments,invoices}").replace(
        "lost,,", "lost,NULL,\\N"
    ),
    "array.json": json.dumps(OBJECTS),
    "indented.json": "\ufeff" + json.dumps(OBJECTS, indent=2, ensure_ascii=False),
    "wrapped.json": json.dumps({"subscribers": OBJECTS}, indent=2),
    "counted.json": json.dumps({"count": 2, "next": None, "subscribers": OBJECTS}),
    "under data.json": json.dumps(
        {"links": [{"rel": "next"}], "page": {"size": 2}, "data": OBJECTS}, indent=2
    ),
    "nested.json": json.dumps({"status": True, "data": {"content": OBJECTS}}),
    "pages.json": "\n".join(json.dumps({"results": [one]}) for one in OBJECTS),
    "lines.jsonl": "\r\n\r\n".join(map(json.dumps, OBJECTS)),
    "lines.json": "\n".join(map(json.dumps, OBJECTS)),
    "jq.jsonl": "\n".join(json.dumps(one, indent=2) for one in OBJECTS),
    "loose.jsonl": json.dumps(OBJECTS[0] | {"topics": "shipments, invoices"})
    + "\n"
    + json.dumps(OBJECTS[1]).replace("event_types", "eventTypes"),
}


@pytest.fixture
def run(world, tmp_path):
    with importing(world, tmp_path) as run:
        yield run


def stored(world):
    fields = ("id", "url", "topics", "keys", "event_types")
    return [
        (*(one[name] for name in fields), list(one["headers"])) for one in world.listed("/v1/subscribers")
    ]


@pytest.mark.parametrize("name", SAVED)
def test_a_file_as_people_save_it_gives_what_a_clean_one_does(world, run, name):
    assert run("subscribers import", SAVED[name], name).ok().startswith("2 created")
    assert stored(world) == EXPECTED
    assert world.api("GET", "/v1/subscribers/007/secret").ok()["secret"] == SECRET


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_named_and_then_read(world, run, encoding):
    refused = run("subscribers import", CLEAN.encode(encoding))
    assert (refused.code, encoding in refused.err, stored(world)) == (2, True, [])
    run(f"subscribers import --encoding {encoding}", CLEAN.encode(encoding)).ok()
    assert stored(world) == EXPECTED


UNREADABLE = {
    "empty": ("\n \n", "is empty"),
    "no header": (FIRST + SECOND, "no header with an id column"),
    "unknown column": (CLEAN.replace("event_types", "evnt_types"), "--ignore-column 'evnt_types'"),
    "a column that may be a status": (CLEAN.replace("secret", "Is enabled"), "may mean status"),
    "a second status": ("id,url,topics,status,deleted_at\n", "may mean status"),
    "a second header": (HEADER + HEADER.replace("event_types", "keys") + SECOND, "second header"),
    "a column twice": (CLEAN.replace("event_types", "Topic"), "two columns for topics"),
    "an open quote": (HEADER + '1,"https://a.test,t\n' + SECOND, "line 2"),
    "a workbook": (b"PK\x03\x04\x00\x00", "not plain text"),
    "an endless line": (HEADER + "x" * 3_000_000, "line 2 is over"),
}


@pytest.mark.parametrize(("text", "cause"), UNREADABLE.values(), ids=UNREADABLE)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(world, run, text, cause):
    ran = run("subscribers import", text)
    assert (ran.code, cause in ran.err, stored(world)) == (2, True, []), ran.err


def test_rejected_rows_are_listed_by_line_and_field_and_the_others_imported(world, run):
    text = """Subscribers
id,url,topics,secret
a,https://a.test/,"two
lines",
b,http://b.test/,t,
c,https://c.test/,t,hunter2
1.23E+11,https://d.test/,t,
e,https://e.test/,t;u,
f,https://f.test/,t,,u
a,https://other.test/,t,
,https://g.test/,t,
h,,t,
"""
    ran = run("subscribers import --json", text)
    *rejected, summary = ran.lines
    fields = ["url", "secret", "id", "topics", "column 5", "id", "id", "url"]
    assert [(one["line"], one["field"]) for one in rejected] == list(enumerate(fields, 5))
    assert (ran.code, summary["created"], summary["rejected"]) == (1, 1, 8)
    assert [(one[0], one[2]) for one in stored(world)] == [("a", ["two", "lines"])]
    told = run("subscribers import", text).err
    assert "line 6: secret: is not whsec_" in told
    assert "line 10: id: is also on line 3" in told
    assert "hunter2" not in told


def test_json_rows_are_rejected_by_line_too(run):
    rows = [OBJECTS[0], {"id": 5, "url": "x", "topics": []}, [], {"id": "x", "filter": 1}]
    lines = run("subscribers import --json", "\n".join([*map(json.dumps, rows), "{oops"]), "a.jsonl").lines[
        :-1
    ]
    assert [(one["line"], one["field"]) for one in lines] == [
        (2, "url"),
        (3, "row"),
        (4, "filter"),
        (5, "row"),
    ]
    array = run(
        "subscribers import --json", "[\n" + ",\n".join(map(json.dumps, rows)) + "\n]", "a.json"
    ).lines[:-1]
    assert [(one["line"], one["item"]) for one in array] == [(3, 2), (4, 3), (5, 4)]
    assert "line 2 is not valid JSON" in run("subscribers import", '[\n{"id": ]', "a.json").err


def test_a_dry_run_judges_every_row_and_stores_nothing(world, run):
    assert "2 created" in run("subscribers import --dry-run", CLEAN).ok()
    reminders = "id,due_at,type,url,subscriber\nr,2031-01-01T00:00Z,t,https://a.test/,\ns,2031-01-01T00:00Z,t,,nobody\n"
    ran = run("reminders import --dry-run", reminders)
    assert (ran.code, "1 created" in ran.out, "line 3: subscriber" in ran.err) == (1, True, True)
    assert (world.items(), world.published) == ([], [])


def test_a_repeat_changes_no_secret_and_enables_nobody(world, run, tmp_path):
    text = f"id,url,topics,status,secret\na,https://a.test/,t,Active,{SECRET}\nb,https://b.test/,t,active,\n"
    command = f"subscribers import --secrets-out {tmp_path}/secrets.jsonl"
    run(command, text).ok()
    rotated = world.api("POST", "/v1/subscribers/a/rotate-secret").ok()["secret"]
    world.api("POST", "/v1/subscribers/b/disable").ok()
    repeat = run(command, text)
    assert ("2 unchanged" in repeat.ok(), repeat.err.startswith("line 2: warning: secret")) == (True, True)

    kept = [json.loads(line) for line in (tmp_path / "secrets.jsonl").read_text().splitlines()]
    assert stat.S_IMODE((tmp_path / "secrets.jsonl").stat().st_mode) == 0o600
    assert [world.api("GET", f"/v1/subscribers/{one}/secret").ok()["secret"] for one in "ab"] == [
        rotated,
        kept[1]["secret"],
    ]
    assert (len(kept), world.api("GET", "/v1/subscribers/b").ok()["status"]) == (2, "disabled")


def test_a_repeat_of_reminders_sends_nothing_again_and_revives_nothing(world, run):
    text = f"""id,due_at,type,url,data
sent,{world.in_(DAY)},t,https://a.test/a,"{{""n"": 1.10}}"
off,{world.in_(9 * DAY)},t,https://a.test/a,
"""
    run("reminders import", text).ok()
    world.api("DELETE", "/v1/reminders/off").ok()
    world.advance(2 * DAY)
    assert "2 unchanged" in run("reminders import", text).ok()
    world.advance(20 * DAY)
    assert [post.raw.partition(b'"reminder"')[2] for post in world.receivers.posts] == [
        b':"sent","data":{"n": 1.10}}'
    ]


@pytest.mark.parametrize("end", ["sent", "cancelled", "still waiting"])
@pytest.mark.parametrize("changes", [["move"], ["put"], ["move", "put", "move"]], ids=" ".join)
def test_a_repeat_sets_back_a_changed_reminder_only_while_it_is_still_waiting(world, run, changes, end):
    text = f"id,due_at,type,url\nr,{world.in_(9 * DAY)},imported,https://a.test/a\n"
    run("reminders import", text).ok()
    for number, change in enumerate(changes):
        if change == "move":
            world.api("POST", "/v1/reminders/r/move", {"due_at": world.in_(DAY + number)}).ok()
        else:
            world.remind("r", DAY, subscriber=None, url="https://a.test/a")
    if end == "sent":
        world.advance(2 * DAY)
    elif end == "cancelled":
        world.api("DELETE", "/v1/reminders/r").ok()

    assert ("1 changed" if end == "still waiting" else "1 unchanged") in run("reminders import", text).ok()
    world.advance(20 * DAY)
    assert len(world.receivers.posts) == (0 if end == "cancelled" else 1)


def test_a_repeat_does_not_resend_what_was_sent_and_then_moved(world, run):
    text = f"id,due_at,type,url\nr,{world.in_(0)},t,https://a.test/a\n"
    run("reminders import", text).ok()
    world.drain()
    for days in range(1, 20):
        world.api("POST", "/v1/reminders/r/move", {"due_at": world.in_(days * DAY)}).ok()
    assert "1 unchanged" in run("reminders import", text).ok()
    world.advance(DAY)
    assert len(world.receivers.posts) == 1


def test_an_import_that_changed_nothing_can_be_repeated_too(world, run):
    first, second = (f"id,due_at,type,url\nr,{world.in_(days * DAY)},t,https://a.test/a\n" for days in (1, 2))
    run("reminders import", first).ok()
    world.api("POST", "/v1/reminders/r/move", {"due_at": world.in_(2 * DAY)}).ok()
    assert "1 unchanged" in run("reminders import", second).ok()
    world.api("POST", "/v1/reminders/r/move", {"due_at": world.in_(3 * DAY)}).ok()
    world.api("DELETE", "/v1/reminders/r").ok()
    assert "1 unchanged" in run("reminders import", second).ok()
    world.advance(9 * DAY)
    assert world.receivers.posts == []


def test_a_row_with_new_content_is_a_new_reminder_though_the_last_was_sent(world, run):
    for _ in range(3):
        run("reminders import", f"id,due_at,type,url\nr,{world.in_(9 * DAY)},t,https://a.test/a\n").ok()
        world.api("POST", "/v1/reminders/r/move", {"due_at": world.in_(DAY)}).ok()
        world.advance(2 * DAY)
    assert len(world.receivers.posts) == 3


def test_many_or_large_rows_go_in_batches_that_the_api_takes(world, run):
    rows = [
        {
            "id": n,
            "due_at": "2031-01-01T00:00Z",
            "type": "t",
            "url": "https://a.test/",
            "data": '"' * 100_000 if n < 40 else n,
        }
        for n in range(700)
    ]
    assert run("reminders import", json.dumps(rows), "a.json").ok().startswith("700 created")


TIMES = [
    ("2031-02-01T09:30:00Z", "", "2031-02-01T09:30:00Z"),
    ("2031-02-01 09:30:00.5+01", "", "2031-02-01T08:30:00.500000Z"),
    ("2031-02-01 09:30 UTC", "--timezone Asia/Tokyo", "2031-02-01T09:30:00Z"),
    ("2031/02/01 9:30", "--timezone Europe/Berlin --date-order dmy", "2031-02-01T08:30:00Z"),
    ("1 Feb 2031 9:30 pm GMT+2", "", "2031-02-01T19:30:00Z"),
    ("01.02.2031 09:30", "--timezone UTC", "2031-02-01T09:30:00Z"),
    ("21/02/2031 09:30", "--timezone UTC", "2031-02-21T09:30:00Z"),
    ("2/21/2031 9:30 AM", "--timezone UTC", "2031-02-21T09:30:00Z"),
    ("01/02/2031 09:30", "--timezone UTC --date-order dmy", "2031-02-01T09:30:00Z"),
    ("01/02/2031 09:30", "--timezone UTC --date-order mdy", "2031-01-02T09:30:00Z"),
    ("01/02/2031 09:30", "--timezone UTC", "--date-order"),
    ("2031-02-01 09:30 UTC +02:00", "", "2031-02-01T07:30:00Z"),
    ("2031-02-01 9:30 PM -05:00", "", "2031-02-02T02:30:00Z"),
    ("2031-02-01 09:30 CET+01:00", "", "keep only the offset"),
    ("01 / 02 / 2031 09:30", "--timezone UTC --date-order dmy", "the day from the month"),
    ("01/02 09:30 2031", "--timezone UTC", "the day from the month"),
    ("Sat 1-2-2031 09:30", "--timezone UTC", "--date-order"),
    ("02/21/2031 09:30", "--timezone UTC --date-order dmy", "not a date in the order dmy"),
    ("2031-21-02 09:30", "--timezone UTC", "no month 21"),
    ("01/02/31 09:30 -0500", "", "four-digit year"),
    ("Feb 2031 09:30", "--timezone UTC", "lacks its day"),
    ("2031-02-01", "--timezone UTC", "no time of day"),
    ("2031-02-01 09:30", "", "--timezone"),
    ("2031-02-01 09:30 CST", "--timezone UTC", "ambiguous"),
    ("2031-10-26 02:30", "--timezone Europe/Berlin", "happens twice"),
    ("47880.395", "--timezone UTC", "is a number"),
    ("2020-02-01T09:30Z", "", "allow_past"),
]


@pytest.mark.parametrize(("cell", "flags", "expected"), TIMES)
def test_a_time_is_read_rightly_or_refused_with_the_way_out(world, run, cell, flags, expected):
    ran = run(f"reminders import {flags}", f"id;Due At;type;url\nr;{cell};t;https://a.test/\n")
    if expected.startswith("2031"):
        assert (ran.err, world.reminder("r")["due_at"]) == ("", expected)
    else:
        assert (ran.code, ran.err.startswith("line 2: due_at: "), expected in ran.err) == (1, True, True), (
            ran.err
        )


@pytest.mark.parametrize(
    ("name", "text", "field"),
    [
        ("cut.csv", "id,url,topics,keys\na,https://a.test/,t,k\nb,https://b.test/,t", "row"),
        ("null id.csv", "id,url,topics\n\\N,https://b.test/,t\n", "id"),
        ("a.jsonl", '{"id": "b", "url": "https://b.test/", "topics": "t", "keys": {}}', "keys"),
        (
            "a.jsonl",
            '{"id": "b", "url": "https://b.test/", "topics": "t", "keys": null, "Filter": 1}',
            "Filter",
        ),
    ],
)
def test_a_row_that_may_have_lost_its_filter_or_its_id_is_rejected(world, run, name, text, field):
    assert run("subscribers import --json", text, name).lines[0]["field"] == field
    assert {one[0] for one in stored(world)} <= {"a"}


def test_reminders_from_a_database_need_a_word_on_their_status_and_may_have_no_data(world, run):
    text = "id,due_at,type,url,data,status\nr,2031-01-01 00:00:00+00,t,https://a.test/,NULL,cancelled\n"
    assert "sent or cancelled" in run("reminders import", text).err
    run("reminders import --ignore-column status", text).ok()
    assert world.reminder("r")["data"] == {}
