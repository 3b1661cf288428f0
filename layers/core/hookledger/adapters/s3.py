"""The export's bucket."""

from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from hookledger.model.feed import ExportError


class S3Bucket:
    def __init__(self, client: Any, name: str, folder: str) -> None:
        self._client = client
        self._name = name
        self._folder = folder

    def put(self, path: str, content: bytes) -> None:
        try:
            self._client.put_object(Bucket=self._name, Key=f"{self._folder}/{path}", Body=content)
        except (BotoCoreError, ClientError) as error:
            raise ExportError(f"S3: {error}") from None
