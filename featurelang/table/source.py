"""Where data comes from."""


class Source:
    """A file, a stream or text in memory."""
