"""Reads records out of the items that are written, with none of the ledger's code."""

import json
import zlib

import msgspec

PACKED_FIELDS = ["at", "duration_ms", "status", "excerpt", "round", "attempt", "intent"]


def key_of(item):
    return item["pk"]["S"], item["sk"]["S"]


def items_put(operation, request):
    if operation == "batch_write_item":
        (writes,) = request["RequestItems"].values()
        return [write["PutRequest"]["Item"] for write in writes if "PutRequest" in write]
    return [request["Item"]] if operation == "put_item" else []


def is_pack(item):
    return item["sk"]["S"].startswith("\x1fpack.")


class Decoder:
    """It must be shown every item that is put, as a pack names neither its subscribers nor its run."""

    def __init__(self):
        self._rosters, self._runs = {}, {}  # by the chunk's id

    def records_in(self, item):
        """Each as its mailing's id, its subscriber's id and its fields."""
        partition, name = key_of(item)
        family, _, owner = partition.partition("#")
        if family == "chunk" and "doc" in item:
            self._runs[f"{owner}.{name}"] = json.loads(item["doc"]["S"])["run_id"]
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
            (owner, self._rosters[owner][position], shared | dict(zip(PACKED_FIELDS, values, strict=True)))
            for position, *values in msgspec.msgpack.decode(body)
        ]
