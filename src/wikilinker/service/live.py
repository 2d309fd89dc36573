"""A linker that is reloaded when its home's current snapshot changes."""

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from wikilinker.config import Method
from wikilinker.linking.linker import Linker
from wikilinker.snapshots.home import Home
from wikilinker.utils.progress import logger

POLL_INTERVAL_SECONDS = 0.5

_WARM_UP_TEXT = "Warm up in Paris."
_WARM_UP_SPAN = (11, 16)


class LiveLinker:
    """Each request reads `linker` once. A replaced linker is freed when its last request ends."""

    def __init__(self, home: Home, method: Method, spacy_model: str | None = None) -> None:
        self._home = home
        self._method = method
        self._spacy_model = spacy_model
        self.linker = self._open_linker()
        self.reload_error: str | None = None

    def _open_linker(self) -> Linker:
        """Open the current snapshot and load its lazy resources, so that no request waits for them."""
        linker = Linker.open(self._home.root, None, self._method, self._spacy_model)
        linker.link(_WARM_UP_TEXT, [_WARM_UP_SPAN])
        linker.link(_WARM_UP_TEXT)
        return linker

    def _poll_current_snapshot(self, stop_event: threading.Event) -> None:
        while not stop_event.wait(POLL_INTERVAL_SECONDS):
            try:
                if self._home.get_current_snapshot_id() != self.linker.snapshot:
                    self.linker = self._open_linker()
                    logger.info("Now serving snapshot %s", self.linker.snapshot)
                    gc.collect()
                self.reload_error = None
            except Exception as error:  # After any error in the new snapshot, the previous one stays in service.
                if self.reload_error != str(error):
                    logger.info("Still serving snapshot %s: %s", self.linker.snapshot, error)
                self.reload_error = str(error)

    @contextmanager
    def watch_home(self) -> Iterator[None]:
        """Reload `linker` in a background thread for the duration of the block."""
        stop_event = threading.Event()
        thread = threading.Thread(target=self._poll_current_snapshot, args=[stop_event], daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop_event.set()
            thread.join()
