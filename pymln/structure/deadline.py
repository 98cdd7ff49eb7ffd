"""A time limit that steps share out, and that remembers whether it has cut any of them short."""

from __future__ import annotations

import time
from math import inf


class Deadline:
    def __init__(self, seconds: float | None, whole: Deadline | None = None) -> None:
        self.at = time.monotonic() + (inf if seconds is None else seconds)
        self.has_cut_short = False
        self._whole = whole or self

    def share(self, share: float) -> Deadline:
        """For a step that may take this share of the time that is left."""
        return Deadline(share * (self.at - time.monotonic()), self._whole)

    def has_passed(self) -> bool:
        passed = time.monotonic() > self.at
        self._whole.has_cut_short |= passed
        return passed
