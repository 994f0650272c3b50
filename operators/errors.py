"""The errors that the product expects. Each one's text is written for the operator.

FamiliarError           one clear message, never a traceback
├── SettingsError       a file, key or variable is wrong
├── ModelError          a model call failed
├── DeliveryError       the platform refused a message, so it did not land
├── StoreError          the database cannot be read or written
└── PreProcessorError   a pre-processor asks to be skipped
"""


class FamiliarError(Exception):
    pass


class SettingsError(FamiliarError):
    pass


class ModelError(FamiliarError):
    def __init__(self, message: str, *, transient: bool = False, retry_after_s: float | None = None) -> None:
        super().__init__(message)
        self.transient = transient
        self.retry_after_s = retry_after_s


class DeliveryError(FamiliarError):
    pass


class StoreError(FamiliarError):
    pass


class PreProcessorError(FamiliarError):
    pass
