"""The package's own exceptions."""

# The exit code of a case that could run, and has failed by itself. Many other failures in a row
# would make farm give up on the node.
RAISED = 117


class FarmError(RuntimeError):
    """farm has refused something, or cannot finish a call. The message has the cause."""


class CallKilled(FarmError):
    """A call ended with neither a value nor an exception, as when it ran out of memory."""


class RemoteTraceback(Exception):
    """Stands as the cause of a call's exception, so that Python prints where that was raised."""
