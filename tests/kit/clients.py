"""What tests of the Python clients share: a wire that loses answers, and one way to call either client."""

import functools
import inspect

from hookledger.handlers.api import app
from hookledger.local.lambdas import function_url
from hookledger.local.server import HttpResponse


class Wire:
    def __init__(self, world):
        self.app = function_url(functools.partial(app.handle, world.services))
        self.requests, self.faults = [], []

    def __call__(self, request):
        self.requests.append(request)
        fault = self.faults.pop(0) if self.faults else None
        if isinstance(fault, int):
            return HttpResponse(fault, b"Rate exceeded")
        response = self.app(request)
        if fault == "lose the answer":
            raise ConnectionResetError
        return response


class Awaited:
    """An `AsyncClient` that a plain test can call: each method runs on the runner's event loop."""

    def __init__(self, client, runner):
        self._client, self._runner = client, runner

    def __enter__(self):
        return Awaited(self._runner.run(self._client.__aenter__()), self._runner)

    def __exit__(self, *error):
        self._runner.run(self._client.__aexit__(*error))

    def with_timeout(self, timeout):
        return Awaited(self._client.with_timeout(timeout), self._runner)

    def __getattr__(self, name):
        def call(*arguments, **options):
            result = getattr(self._client, name)(*arguments, **options)
            return self._items(result) if inspect.isasyncgen(result) else self._runner.run(result)

        return call

    def _items(self, generator):
        async def step():
            return await anext(generator, None)

        return iter(lambda: self._runner.run(step()), None)
