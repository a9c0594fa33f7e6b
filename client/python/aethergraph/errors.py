"""What goes wrong. Each error is also the built-in exception that Python code would expect."""


class Error(Exception):
    """The base of the errors below."""


class InvalidArgumentError(Error, ValueError):
    """An argument or an input file makes no sense."""


class ArgumentTypeError(InvalidArgumentError, TypeError):
    """An argument is the wrong kind of object, such as text in the place of a number."""


class OutOfRangeError(InvalidArgumentError, IndexError):
    """An id names no node or edge."""


class CorruptDataError(Error, ValueError):
    """A stored file is truncated, damaged or from a newer release."""


class NotFoundError(Error, FileNotFoundError):
    """A file or directory does not exist."""


class LimitError(Error, RuntimeError):
    """A stated limit, the daemon's queue, memory or the disk is exhausted."""


class UnavailableError(Error, ConnectionError):
    """The daemon cannot be reached."""


class DeadlineError(Error, TimeoutError):
    """The daemon did not answer in time."""


class AccessError(Error, PermissionError):
    """The system or the daemon does not allow it."""


class StateError(Error, RuntimeError):
    """The present state forbids the call, as when a graph has been closed or is read-only."""


_BY_CODE: dict[str, type[Error]] = {
    "DATA_LOSS": CorruptDataError,
    "DEADLINE_EXCEEDED": DeadlineError,
    "INVALID_ARGUMENT": InvalidArgumentError,
    "NOT_FOUND": NotFoundError,
    "OUT_OF_RANGE": OutOfRangeError,
    "PERMISSION_DENIED": AccessError,
    "RESOURCE_EXHAUSTED": LimitError,
    "UNAUTHENTICATED": AccessError,
    "UNAVAILABLE": UnavailableError,
}


def from_status(code: str, message: bytes) -> Error:
    """The error for a status of the native library."""
    return _BY_CODE.get(code, StateError)(message.decode(errors="backslashreplace"))
