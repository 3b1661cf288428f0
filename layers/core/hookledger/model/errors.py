"""Refusals of a caller's request, which name the field and the cause, and a queue's failures."""


class Refusal(Exception):
    """By itself, a request that cannot be read at all."""

    status = 400

    def __init__(self, field: str, cause: str) -> None:
        super().__init__(f"{field}: {cause}")
        self.field = field
        self.cause = cause


class Unauthorized(Refusal):
    status = 401


class Forbidden(Refusal):
    status = 403


class NotFound(Refusal):
    status = 404


class Conflict(Refusal):
    status = 409


class Gone(Refusal):
    status = 410


class PreconditionFailed(Refusal):
    status = 412


class TooLarge(Refusal):
    status = 413


class Invalid(Refusal):
    status = 422


class Busy(Refusal):
    """The same request can succeed a little later."""

    status = 429


class OverLimit(Refusal):
    """Nothing was done, and the same request can succeed once this many seconds have passed."""

    status = 429

    def __init__(self, field: str, cause: str, seconds: int) -> None:
        super().__init__(field, cause)
        self.seconds = seconds


class Unavailable(Refusal):
    """Nothing is wrong with the request."""

    status = 503


class PublishError(Exception):
    """A message may or may not have been queued. No caller is told, as its work is stored."""


class PublishTimeout(PublishError):
    """The queue was too slow, which one that works can be now and then."""
