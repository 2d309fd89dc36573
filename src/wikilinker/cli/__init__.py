"""The command line. Commands import their dependencies when they run, so that `--help` is fast."""

import errno
import gc
import logging
import os
import signal
import sys

import click

from wikilinker.cli import building, linking, operating
from wikilinker.errors import WikilinkerError
from wikilinker.utils.credentials import remove_credentials
from wikilinker.utils.processes import GC_THRESHOLD
from wikilinker.utils.progress import logger


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="wikilinker")
def wikilinker() -> None:
    """Link the names in a text to Wikipedia articles. Start with `wikilinker demo`."""


for _command in (*building.COMMANDS, *linking.COMMANDS, *operating.COMMANDS):
    wikilinker.add_command(_command)


class _MessageFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return f"warning: {record.getMessage()}" if record.levelno == logging.WARNING else record.getMessage()


def _describe_os_error(error: OSError) -> str:
    """DuckDB, Arrow and Lucene report the cause only in their message, so that is checked too."""
    if any(error.errno == code or os.strerror(code) in str(error) for code in (errno.ENOSPC, errno.EDQUOT)):
        return "The disk is full. Free some space and run the command again; completed work is reused."
    return str(error)


def _run_command() -> int:
    """Return the exit status."""
    try:
        with wikilinker.make_context("wikilinker", sys.argv[1:]) as context:
            wikilinker.invoke(context)
        sys.stdout.flush()
        return 0
    except click.exceptions.Exit as exit_request:
        return exit_request.exit_code
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except click.Abort, KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except WikilinkerError as error:
        message = str(error)
    except MemoryError:
        message = "This process ran out of memory. Run again with fewer --workers, or on a larger machine."
    except OSError as error:
        message = _describe_os_error(error)
    print(f"Error: {remove_credentials(message)}", file=sys.stderr)
    return 1


def main() -> None:
    sys.stdout.reconfigure(encoding="utf-8", errors="replace", newline="")  # type: ignore[union-attr]
    gc.set_threshold(GC_THRESHOLD)
    handler = logging.StreamHandler()
    handler.setFormatter(_MessageFormatter())
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    exit_status = _run_command()
    gc.freeze()  # The final collection would take a second.
    sys.exit(exit_status)
