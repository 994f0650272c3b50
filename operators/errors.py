"""The errors that the product expects. Each one's text is written for the operator.

FamiliarError           one clear message, never a traceback
├── SettingsError       a file, key or variable is wrong
├── ModelError          a model call failed
│   └── LimitError      or was not made, since it is paid for and a limit is reached
├── DeliveryError       the platform refused a message, so it did not land
├── UnconfirmedError    or it broke down, so the message may have landed
├── StoreError          the database cannot be read or written
└── PreProcessorError   a pre-processor asks to be skipped
"""


class FamiliarError(Exception):
    pass


class SettingsError(FamiliarError):
    pass


class ModelError(FamiliarError):
    def __init__(
        self,
        message: str,
        *,
        transient: bool = False,
        retry_after_s: float | None = None,
        outage: bool | None = None,
    ) -> None:
        super().__init__(message)
        self.transient = transient
        self.retry_after_s = retry_after_s
        self.outage = transient if outage is None else outage  # the fault is the service's, not the request's


class LimitError(ModelError):
    def __init__(self, limit: str, person_id: str = "") -> None:
        super().__init__(f"The limit {limit} in [cost] is reached.")
        self.limit = limit
        self.person_id = person_id  # whose rate limit it is; empty for a daily cap


class DeliveryError(FamiliarError):
    pass


class UnconfirmedError(FamiliarError):
    pass


class StoreError(FamiliarError):
    pass


class PreProcessorError(FamiliarError):
    pass
