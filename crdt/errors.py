"""The one base class of errors that people are shown."""


class RametError(Exception):
    """A failure whose message gives the cause and the next step. Anything else is a bug."""
