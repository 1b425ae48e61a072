"""How a `door` method refuses a phone's request, so that the door can answer with the right HTTP status."""

from http import HTTPStatus

from ramet.crdt.errors import RametError


def refusal(status: HTTPStatus, reason: str) -> RametError:
    return RametError(f"{status.value} {reason}")


def status_and_reason(error: RametError) -> tuple[HTTPStatus, str]:
    """Any other failure may pass, so the phone is told to try again."""
    code, _, reason = str(error).partition(" ")
    if code in {str(each.value) for each in HTTPStatus if each >= HTTPStatus.BAD_REQUEST}:
        return HTTPStatus(int(code)), reason
    return HTTPStatus.SERVICE_UNAVAILABLE, str(error)
