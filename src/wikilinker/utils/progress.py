"""The library's logger, and progress messages with an estimate of the remaining time."""

import logging
import threading
import time

LOGGER_NAME = "wikilinker"
LOG_INTERVAL_SECONDS = 4

logger = logging.getLogger(LOGGER_NAME)


class Progress:
    def __init__(self, label: str, total: float) -> None:
        self.label = label
        self.total = total
        self.completed = 0.0
        self._start_time = time.monotonic()
        self._last_log_time = self._start_time
        self._lock = threading.Lock()

    @property
    def percent(self) -> float:
        return min(100.0, 100 * self.completed / self.total) if self.total else 100.0

    def add_completed(self, amount: float = 1) -> bool:
        """Record completed work, and log the progress at most once per interval. Return whether it was logged."""
        with self._lock:
            self.completed += amount
            now = time.monotonic()
            if now - self._last_log_time < LOG_INTERVAL_SECONDS or not 0 < self.completed < self.total:
                return False
            self._last_log_time = now
        remaining_seconds = (now - self._start_time) * (self.total - self.completed) / self.completed
        logger.info("%s: %.0f%%, %s left", self.label, self.percent, format_duration(remaining_seconds))
        return True


def format_duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 6000 else f"{seconds / 3600:.1f} h"
