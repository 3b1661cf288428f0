"""The operator's AWS account, in which the stack may not exist yet."""

import contextlib
import functools
from collections.abc import Iterator
from dataclasses import dataclass, field
from random import SystemRandom
from typing import Any

from botocore.exceptions import BotoCoreError, ClientError

from hookledger.adapters.aws import CLIENT_CONFIG
from hookledger.adapters.clock import SystemClock
from hookledger.adapters.infrai_setup import SetupError
from hookledger.cli.deployment.stack import Deployment, _session, parameters_of
from hookledger.ledger import Ledger
from hookledger.ledger.table import FAILURES, Table


class Account:
    def __init__(self, stack: str) -> None:
        self.stack = stack
        self.clock = SystemClock()
        self.aws: Any = functools.cache(functools.partial(_session().client, config=CLIENT_CONFIG))
        self.deployed: Deployment | None = None
        if parameters_of(stack):
            with contextlib.suppress(SetupError):  # a first deploy that failed, or was never confirmed
                self.deployed = Deployment(stack)
        self.parameters = self.deployed.parameters if self.deployed else {}
        self.table_in_use = self.deployed.outputs["TableName"] if self.deployed else None

    def ledger(self, table: str) -> Ledger:
        return Ledger(Table(self.aws("dynamodb"), table, self.clock, SystemRandom()))


def code_of(error: BotoCoreError | ClientError) -> str:
    return str(error.response.get("Error", {}).get("Code", "")) if isinstance(error, ClientError) else ""


@dataclass
class Verdict:
    """What the checks of a deploy have found. Each refusal says what to do."""

    refusals: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def refuse(self, message: str) -> None:
        self.refusals.append(message)

    def warn(self, message: str) -> None:
        self.warnings.append(message)

    @contextlib.contextmanager
    def checking(self, what: str) -> Iterator[None]:
        """CloudFormation may deploy with rights that the operator lacks, so their lack stops nothing."""
        try:
            yield
        except FAILURES as error:
            self.warn(f"could not check {what}: {error}")
