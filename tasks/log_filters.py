"""Keeping a run's log readable: an expected error has no traceback, and irrelevant warnings are dropped."""

import logging

from wikilinker.errors import WikilinkerError


def _filter_record(record: logging.LogRecord) -> bool:
    message = record.getMessage()
    if record.exc_info and isinstance(record.exc_info[1], WikilinkerError):
        record.exc_info = None
        return "unexpected exception" not in message  # Prefect logs this after a deployment's run has failed.
    # Prefect warns that a download's timeout can't interrupt a blocked thread. The socket's own timeout does that.
    return not (getattr(record, "task_name", None) == "download_file" and "Timeouts in worker threads" in message)


def install_log_filters() -> None:
    for name in ("prefect.task_runs", "prefect.flow_runs"):
        logging.getLogger(name).addFilter(_filter_record)
