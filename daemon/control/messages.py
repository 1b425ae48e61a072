"""What people are told about an exception, on the command line and through the control socket."""

from ramet.crdt.errors import RametError


def first_leaf(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def is_bug(error: BaseException) -> bool:
    return not isinstance(first_leaf(error), RametError | OSError)


def explain(error: BaseException) -> str:
    error = first_leaf(error)
    if isinstance(error, RametError):
        return str(error)
    if isinstance(error, OSError):
        where = f"{error.filename}: " if error.filename else ""
        return f"{where}{error.strerror or error}; put that right and try again"
    return f"a bug in ramet ({type(error).__name__}: {error}); please report it"
