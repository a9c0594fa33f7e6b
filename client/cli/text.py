"""Makes stored text safe to print."""


def printable(text: str) -> str:
    """Escapes control characters, which a stored name may hold and a terminal would obey."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)
