class Error(Exception):
    """What failed, why, and what to do about it. `code` is as in the command line's JSON."""

    def __init__(self, code: str, message: str, cause: str = "", hint: str = "") -> None:
        super().__init__(code, message, cause, hint)
        self.code, self.message, self.cause, self.hint = code, message, cause, hint

    def __str__(self) -> str:
        details = {"cause": self.cause, "hint": self.hint}
        return self.message + "".join(f"\n  {key}: {text}" for key, text in details.items() if text)


class InvalidArgumentError(Error, ValueError):
    """An option is wrong, or the data does not fit the model."""


class NotFoundError(Error):
    """A file, repository, revision or runtime does not exist."""


class ProviderError(Error):
    """A provider that was asked for cannot start, or cannot take the model."""


_CLASSES: dict[str, type[Error]] = {
    "invalid_argument": InvalidArgumentError,
    "invalid_input": InvalidArgumentError,
    "not_found": NotFoundError,
    "provider": ProviderError,
}


def error_for(code: str, message: str, cause: str, hint: str) -> Error:
    return _CLASSES.get(code, Error)(code, message, cause, hint)


def invalid_input(message: str, cause: str, hint: str) -> Error:
    return InvalidArgumentError("invalid_input", message, cause, hint)
