"""The table's shape. A test holds `template.yaml` equal to it."""

from typing import Any

# Stored on every item. A release that changes what an item means raises it, and migrates.
FORMAT = 3
TTL_ATTRIBUTE = "purge_s"
# Joins the parts of a key. No id holds a control character, and it sorts before every one they do hold.
SEPARATOR = "\x1f"

# Every index is sparse and holds only keys, so an update that leaves them alone is not billed for it,
# and no secret or payload is copied.
INDEXES = {
    "wake": ("wake_pk", "wake_at"),  # unfinished work
    "listing": ("listing_pk", "sort_key"),  # subscribers, runs and reminders by state, logs, rosters
    "owner": ("owner_pk", "sort_key"),  # a topic's runs, a subscriber's reminders, subscribers by condition
    "subject": ("subject_pk", "sort_key"),  # a key's runs
}
# The feed tells what is new from what was there, so it needs both images.
STREAM = {"StreamEnabled": True, "StreamViewType": "NEW_AND_OLD_IMAGES"}


def _key_schema(partition: str, sort: str) -> list[dict[str, str]]:
    return [{"AttributeName": partition, "KeyType": "HASH"}, {"AttributeName": sort, "KeyType": "RANGE"}]


def table_definition() -> dict[str, Any]:
    names = dict.fromkeys(["pk", "sk", *(name for key in INDEXES.values() for name in key)])
    return {
        "BillingMode": "PAY_PER_REQUEST",
        "AttributeDefinitions": [
            {"AttributeName": name, "AttributeType": "N" if name == "wake_at" else "S"} for name in names
        ],
        "KeySchema": _key_schema("pk", "sk"),
        "GlobalSecondaryIndexes": [
            {"IndexName": name, "KeySchema": _key_schema(*key), "Projection": {"ProjectionType": "KEYS_ONLY"}}
            for name, key in INDEXES.items()
        ],
    }
