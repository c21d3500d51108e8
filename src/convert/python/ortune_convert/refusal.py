class Refusal(Exception):
    """An error for the user. `code` is the name of an ortune::ErrorCode."""

    def __init__(self, code: str, cause: str, hint: str) -> None:
        super().__init__(cause)
        self.code, self.cause, self.hint = code, cause, hint
