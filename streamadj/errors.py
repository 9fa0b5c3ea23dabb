"""The one error that users are meant to see."""


class StreamadjError(ValueError):
    """Bad input, settings or stored state. The message names the cause and, where there is one, the remedy."""
