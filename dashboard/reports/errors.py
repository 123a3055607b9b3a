class DeliveryError(Exception):
    """The message says why in plain words, and holds no secret. A permanent failure is not retried."""

    def __init__(self, message: str, *, permanent: bool = False) -> None:
        super().__init__(message)
        self.permanent = permanent
