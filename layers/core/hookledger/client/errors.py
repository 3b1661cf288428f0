"""What the client raises."""

from hookledger import views


class HookledgerError(Exception):
    may_have_been_carried_out = False
    """Whether any try of the call may have taken effect, wholly or in part. If not, nothing has changed."""


class Unreachable(HookledgerError):
    """No answer came, or none came before the deadline."""

    def __str__(self) -> str:
        outcome = "may have been" if self.may_have_been_carried_out else "was not"
        return f"{super().__str__()}. The request {outcome} carried out"


class ApiError(HookledgerError):
    def __init__(self, problem: views.Problem) -> None:
        super().__init__(problem)
        self.problem = problem
        self.status = problem.status

    def is_about(self, status: int, field: str) -> bool:
        return self.status == status and [fault.field for fault in self.problem.errors] == [field]

    def __str__(self) -> str:
        return f"{self.status} {self.problem.title}: {self.problem.detail}"
