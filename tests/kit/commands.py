"""The `hookledger` command, run in this process."""

import contextlib
import functools
import json
import shlex
from dataclasses import dataclass

from typer.testing import CliRunner

from hookledger.cli.main import app
from hookledger.handlers.api import app as api_app
from hookledger.local.lambdas import function_url
from hookledger.local.server import serving
from tests.kit.world import API_KEY


@dataclass
class Ran:
    code: int
    out: str
    err: str

    def ok(self):
        assert self.code == 0, self.out + self.err
        return self.out

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def lines(self):
        return [json.loads(line) for line in self.out.splitlines()]


def hookledger(line, env, input=None):
    env = {"HOOKLEDGER_STACK": None} | env
    result = CliRunner().invoke(app, shlex.split(line), input, env, catch_exceptions=False)
    return Ran(result.exit_code, result.stdout, result.stderr)


@contextlib.contextmanager
def importing(world, folder, on_the_way=lambda api, request: api(request)):
    """Gives a function that runs a command on a text, saved as a file of that name."""
    api = function_url(functools.partial(api_app.handle, world.services))
    with serving(functools.partial(on_the_way, api)) as url:

        def run(command, text, name="rows.csv"):
            (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
            return hookledger(
                f"{command} '{folder / name}'", {"HOOKLEDGER_URL": url, "HOOKLEDGER_API_KEY": API_KEY}
            )

        yield run
