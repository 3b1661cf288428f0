"""Ids, and the body that a subscriber receives."""

import hashlib
import json
import re
from random import Random
from typing import Literal

import msgspec

from hookledger.model.times import rfc3339

RUN_ID = re.compile(
    r"run_(?P<topic_and_key>((?P<topic>[0-9a-f]{4})(?P<key>[0-9a-f]{4}))?[0-9a-f]{24})"
    r"_(?P<version>0|[1-9][0-9]{0,15})(?P<shadow>_shadow)?"
)
WEBHOOK_ID = re.compile(r"msg_[0-9a-f]{32}")
URL_SUBSCRIBER_ID = re.compile(r"url_[0-9a-f]{32}")


def digest(*parts: object) -> str:
    """128 bits of hash. The parts go through JSON, so ("ab", "c") and ("a", "bc") differ."""
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()[:32]


def data_digest(data: bytes) -> str:
    """The same whatever the spacing and the order of keys. Numbers count as they are spelled."""
    value = json.loads(data, parse_int=msgspec.Raw, parse_float=msgspec.Raw)
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()


def token(random: Random) -> str:
    return f"{random.getrandbits(80):020x}"


def run_id(
    topic: str, key: str, version: int, *, shadow: bool, tenant_uid: str | None = None, request: str = ""
) -> str:
    """`request` sets a test event or a copy apart, so that it neither repeats nor supersedes an event."""
    hashed = digest(topic, key, *([tenant_uid] if tenant_uid else []), *([None, request] if request else []))
    tags = tag(topic) + tag(key) if tenant_uid else ""
    return f"run_{tags}{hashed[:24]}_{version}{'_shadow' if shadow else ''}"


def tag(name: str) -> str:
    """The id of a tenant's run has its topic's and its key's, so that a list can pick runs by their ids."""
    return digest(name)[:4]


def may_have(run_id: str, part: Literal["topic", "key"], name_tag: str) -> bool:
    """False for every run that has no tenant."""
    parts = RUN_ID.fullmatch(run_id)
    return parts is not None and parts[part] == name_tag


def key_and_version(run_id: str) -> tuple[str, int]:
    """The versions of one topic and key have the same first part."""
    key, _, version = run_id.removesuffix("_shadow").rpartition("_")
    return key, int(version)


def series_uid(created_at: int, random_part: str) -> str:
    """Those of one reminder's id sort by age."""
    return f"{created_at:015d}{random_part}"


def occurrence_delivery_id(series: str, number: int) -> str:
    return f"{series}-{number:010d}"


def occurrence_number(delivery_id: str) -> int | None:
    """None for any other delivery."""
    number = delivery_id.partition("-")[2]
    return int(number) if number else None


def url_subscriber_id(url: str, tenant_id: str | None = None) -> str:
    return f"url_{digest(url, tenant_id) if tenant_id else digest(url)}"


def webhook_body(event_type: str, at: int, data: bytes, **about: str | int) -> bytes:
    """`data` is JSON, and goes in byte for byte."""
    return msgspec.json.encode(
        {"type": event_type, "timestamp": rfc3339(at), **about, "data": msgspec.Raw(data)}
    )


def data_of(body: bytes) -> msgspec.Raw:
    return msgspec.json.decode(body, type=dict[str, msgspec.Raw])["data"]
