"""What a check of the table finds."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Suspicion:
    """An `evident` one all but surely makes the estimate wrong, and its text names the flag for
    either reading. Any other leaves real doubt."""

    text: str
    evident: bool = False
