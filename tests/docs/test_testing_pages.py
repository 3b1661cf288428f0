"""The pages about testing an application show code that is run."""

import subprocess
import sys

from tests.docs.test_docs import blocks
from tests.kit.processes import ROOT


def test_the_fastapi_page_shows_the_files_that_are_tested():
    files = [(ROOT / "examples/fastapi" / name).read_text() for name in ("shop.py", "test_shop.py")]
    assert blocks("docs/fastapi.md", "python") == files


def test_the_testing_pages_examples_pass(tmp_path):
    examples = blocks("docs/testing.md", "python")
    (tmp_path / "test_page.py").write_text("\n".join(examples))
    command = [sys.executable, "-m", "pytest", "-q"]
    ran = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=300)
    assert (ran.returncode, f"{len(examples)} passed" in ran.stdout) == (0, True), ran.stdout
