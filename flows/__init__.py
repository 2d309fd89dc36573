"""The Prefect flows. They can be called from other flows, as subflows."""

from prefect.settings import get_current_settings

from wikilinker.flows.build import build
from wikilinker.flows.evaluate import evaluate
from wikilinker.flows.link import link_inbox
from wikilinker.flows.refresh import refresh
from wikilinker.flows.rollback import resume, rollback
from wikilinker.flows.train import train
from wikilinker.tasks.log_filters import install_log_filters
from wikilinker.utils.processes import disable_openmp_spinning
from wikilinker.utils.progress import logger

__all__ = ["build", "evaluate", "link_inbox", "refresh", "resume", "rollback", "train"]

disable_openmp_spinning()
install_log_filters()
if not logger.level:  # PREFECT_LOGGING_EXTRA_LOGGERS attaches Prefect's handlers, but sets no level.
    logger.setLevel(get_current_settings().logging.level)
