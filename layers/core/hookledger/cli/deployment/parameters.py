"""`hookledger check-parameters`."""

import re
from typing import Annotated

import typer

from hookledger.cli.connecting import DEFAULT_STACK, Stack, aws_errors
from hookledger.cli.output import Failure


def check_parameters(
    overrides: Annotated[list[str] | None, typer.Argument(metavar="NAME=VALUE...")] = None,
    stack: Stack = None,
) -> None:
    """Refuse template parameters that CloudFormation would take, and the functions then would not."""
    from hookledger.cli.deployment.stack import parameters_of
    from hookledger.settings import PREFIX, Settings, SettingsError

    with aws_errors():
        parameters = parameters_of(stack or DEFAULT_STACK)
    parameters |= {name: value for name, _, value in (one.partition("=") for one in overrides or ())}
    variables = {
        PREFIX + re.sub(r"\B([A-Z])", r"_\1", name).upper(): value for name, value in parameters.items()
    }
    try:
        Settings.from_environment(variables)
    except SettingsError as error:
        raise Failure(f"{error}. docs/settings.md names each one's parameter") from None
