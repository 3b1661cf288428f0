"""`--secrets-out`: the secret of every subscriber that an import makes, wherever the import is cut off.

Only the answer that makes a subscriber has its secret, and that answer can be lost. So the ids that a batch
will make are noted first, in a file beside this one, and any secret that did not come is asked for: at
once, or by the next import.
"""

import contextlib
import functools
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
from msgspec.structs import replace

from hookledger.cli.connecting import if_found
from hookledger.cli.output import Failure
from hookledger.client import Client
from hookledger.views import Result


class SecretsFile:
    def __init__(self, client: Client, file: BinaryIO, path: Path) -> None:
        self._client = client
        self._file = file
        self._path = path
        # A pipe or a terminal has no next import that could complete it.
        is_plain_file = path.is_file() and not path.absolute().is_relative_to("/dev")
        self._pending = path.with_name(f"{path.name}.pending") if is_plain_file else None

    def complete_earlier_import(self) -> None:
        if self._pending and self._pending.exists():
            self._write(self._pending.read_text("utf-8").splitlines(), {})

    def put_subscribers(self, items: Sequence[Mapping[str, Any]]) -> list[Result]:
        planned = self._client.put_subscribers(items, dry_run=True)
        new_ids = [result.id for result in planned if result.id and result.status == 201]
        if self._pending:
            with _naming(self._pending):
                self._pending.write_text("".join(f"{one}\n" for one in new_ids), "utf-8")
        results = self._client.put_subscribers(items)
        made = self._write(new_ids, {one.id: one.secret for one in results if one.id and one.secret})
        return [replace(one, status=201) if one.id in made and not one.error else one for one in results]

    def _write(self, new_ids: Sequence[str], given: Mapping[str, str]) -> dict[str, str]:
        secrets = dict(given)
        for one in new_ids:
            if one not in secrets and (found := if_found(functools.partial(self._client.secret, one))):
                secrets[one] = found.secret
        lines = [{"id": one, "secret": secret} for one, secret in secrets.items()]
        with _naming(self._path):
            self._file.write(msgspec.json.Encoder().encode_lines(lines))
            self._file.flush()
            if self._pending:
                self._pending.unlink(missing_ok=True)
        return secrets


@contextlib.contextmanager
def opened(client: Client, path: Path) -> Iterator[SecretsFile]:
    with _naming(path):
        file = open(path, "ab", opener=functools.partial(os.open, mode=0o600))  # noqa: SIM115
    with file:
        secrets = SecretsFile(client, file, path)
        secrets.complete_earlier_import()
        yield secrets


@contextlib.contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Failure(f"{path}: {error.strerror}") from None
