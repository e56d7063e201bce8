"""What the client raises."""


class Error(Exception):
    """Any failure. `status` is the server's HTTP status, or None if no reply caused it."""

    def __init__(self, detail: str, status: int | None = None) -> None:
        super().__init__(detail, status)
        self.detail, self.status = detail, status

    def __str__(self) -> str:
        return f"{self.detail} (HTTP {self.status})" if self.status else self.detail


class BadIndex(Error, IndexError):
    """Also an IndexError, which is what ends a `for` over a sequence."""


class BadName(Error, KeyError):
    """Also a KeyError, as a mapping must raise."""
