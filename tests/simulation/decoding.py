"""Reads records out of the items that are written, with none of the ledger's code."""

import json
import zlib

import msgspec

PACKED_FIELDS = ["at", "duration_ms", "status", "excerpt", "round", "attempt", "intent", "tenant"]
ACCEPTANCE_FIELDS = ["at", "duration_ms", "status", "excerpt", "intent", "tenant"]


def key_of(item):
    return item["pk"]["S"], item["sk"]["S"]


def items_put(operation, request):
    if operation == "batch_write_item":
        (writes,) = request["RequestItems"].values()
        return [write["PutRequest"]["Item"] for write in writes if "PutRequest" in write]
    if operation == "transact_write_items":
        puts = (action["Put"]["Item"] for action in request["TransactItems"] if "Put" in action)
        return [item for item in puts if key_of(item)[0].startswith("run#")]
    return [request["Item"]] if operation == "put_item" else []


def is_pack(item):
    return item["sk"]["S"].startswith("\x1fpack.")


def small_run(item):
    """Its id, its uid and its members. None for any other item."""
    kind, _, work_id = item.get("work_ref", {}).get("S", "").partition(":")
    if kind != "chunk" or not work_id.startswith("run_"):
        return None
    doc = json.loads(item["doc"]["S"])
    return work_id, doc[0], doc[7]


class Decoder:
    """It must be shown every item that is put, as a pack names neither its subscribers nor its run."""

    def __init__(self):
        self._rosters, self._runs = {}, {}  # by the chunk's id
        self._accepted = set()  # the uids of the small runs that hold their acceptance

    def records_in(self, item):
        """Each as its mailing's id, its subscriber's id and its fields."""
        partition, name = key_of(item)
        family, _, owner = partition.partition("#")
        if family == "chunk" and "doc" in item:
            self._runs[f"{owner}.{name}"] = json.loads(item["doc"]["S"])["run_id"]
        if "acceptance" in item and (small := small_run(item))[1] not in self._accepted:
            run_id, uid, (subscriber,) = small
            self._accepted.add(uid)
            doc = dict(zip(ACCEPTANCE_FIELDS, json.loads(item["acceptance"]["S"]), strict=False))
            return [(uid, subscriber, doc | {"kind": "accepted", "run": run_id, "attempt": 1})]
        if family != "records":
            return []
        if "doc" in item:
            return [(owner, name.partition("\x1f")[0], json.loads(item["doc"]["S"]))]
        body = zlib.decompress(item["body"]["B"])
        if not is_pack(item):
            self._rosters[owner] = sorted(json.loads(body)["members"])
            return []
        shared = {"kind": "accepted", "run": self._runs[owner]}
        return [
            (owner, self._rosters[owner][position], shared | dict(zip(PACKED_FIELDS, values, strict=False)))
            for position, *values in msgspec.msgpack.decode(body)
        ]
