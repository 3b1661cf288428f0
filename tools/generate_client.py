"""Writes the blocking client, `client/sync`, from the async one, `client/aio`. Run it with `make client`."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import unasync

CLIENT = Path(__file__).resolve().parents[1] / "layers/core/hookledger/client"
SOURCE, TARGET = CLIENT / "aio", CLIENT / "sync"
RENAMED = {"aio": "sync", "AsyncClient": "Client", "AsyncTransport": "Transport"}


def generated() -> dict[str, str]:
    """The text of each file, by name."""
    sources = sorted(SOURCE.glob("*.py"))
    with tempfile.TemporaryDirectory() as folder:
        unasync.unasync_files([str(path) for path in sources], [unasync.Rule(str(SOURCE), folder, RENAMED)])
        return {path.name: _finished(path.name, Path(folder, path.name).read_text()) for path in sources}


def _finished(name: str, text: str) -> str:
    text = f"# Generated from ../aio/{name} by `make client`. Change that file, not this one.\n{text}"
    for step in (["check", "--fix-only", "--unsafe-fixes", "--select", "I,UP028"], ["format"]):
        command = [sys.executable, "-m", "ruff", *step, "--quiet", "--stdin-filename", str(TARGET / name)]
        text = subprocess.check_output(command, input=text, text=True)
    return text


if __name__ == "__main__":
    files = generated()
    shutil.rmtree(TARGET, ignore_errors=True)
    TARGET.mkdir()
    for name, text in files.items():
        (TARGET / name).write_text(text)
