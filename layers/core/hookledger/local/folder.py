"""A folder in the place of the export's bucket."""

import tempfile
from pathlib import Path

from hookledger.model.feed import ExportError


class Folder:
    def __init__(self, root: Path) -> None:
        """Raises `OSError` now if it cannot be written, and not at the first attempt."""
        self._root = root
        root.mkdir(parents=True, exist_ok=True)
        try:
            tempfile.TemporaryFile(dir=root).close()
        except OSError as error:
            raise OSError(error.errno, error.strerror, str(root)) from None

    def put(self, path: str, content: bytes) -> None:
        """As in S3, a reader never finds half a file."""
        file = self._root / path
        unfinished = file.with_name(f".{file.name}.part")
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            unfinished.write_bytes(content)
            unfinished.replace(file)
        except OSError as error:
            raise ExportError(f"cannot write {error.filename}: {error.strerror}") from None
