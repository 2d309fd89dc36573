"""Running a stage only if no output exists for its inputs.

The cache is the stage directories themselves, because a command's Prefect server is temporary.
"""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from wikilinker.pipeline.plan import BuildPlan
from wikilinker.pipeline.stage_context import JobExecutor, StageContext
from wikilinker.pipeline.stage_output import METADATA_FILE, StageMetadata, StageOutput
from wikilinker.utils.filesystem import flush_recursively, remove_path, write_json
from wikilinker.utils.hashing import compute_digest
from wikilinker.utils.progress import format_duration, logger


class StageRunner:
    """Runs the stages of one `plan` on one `executor`. It has no mutable state."""

    def __init__(self, plan: BuildPlan, executor: JobExecutor) -> None:
        self.plan = plan
        self.executor = executor

    def create_context(self, name: str, output_directory: Path) -> StageContext:
        return StageContext(name, output_directory, self.plan.resources, self.executor)

    def run_cached_stage[O: StageOutput[Any]](
        self,
        output_type: type[O],
        inputs: Any,
        build: Callable[[StageContext], StageMetadata],
        update: Callable[[StageContext, O], StageMetadata] | None = None,
    ) -> O:
        """Return the output for `inputs`: the parent snapshot's, one from an earlier attempt, or a new one.

        `inputs` must contain the keys of the upstream outputs and every setting that affects the result. An
        incremental plan calls `update` with the parent's output, if there is an `update`; otherwise `build` is called.
        """
        plan = self.plan
        name = output_type.name
        input_digest = compute_digest(output_type.version, name, inputs)
        parent_output = plan.find_parent_output(output_type)
        # A full run replaces an updated output, since its models were fitted on older pages.
        is_reusable = parent_output and (plan.is_incremental or not parent_output.metadata.is_updated)
        if parent_output and is_reusable and parent_output.metadata.input_digest == input_digest:
            return report_cached_output(parent_output)

        base = parent_output if plan.is_incremental and update else None
        key = compute_digest(input_digest, base.key if base else None)
        directory = plan.home.work_directory / f"{name}-{key}"
        if (directory / METADATA_FILE).exists():
            return report_cached_output(output_type(directory))

        start_time = time.monotonic()
        directory.mkdir(parents=True, exist_ok=True)
        context = self.create_context(name, directory)
        metadata = update(context, base) if update and base else build(context)
        cache_fields = {
            "key": key,
            "input_digest": input_digest,
            "code_version": base.metadata.code_version if base else output_type.version,
            "is_updated": base is not None,
        }
        flush_recursively(directory)
        write_json(directory / METADATA_FILE, metadata.model_copy(update=cache_fields).to_json_value())
        remove_path(context.temporary_directory)
        return output_type(directory, report_elapsed_time(name, start_time))


def report_cached_output[O: StageOutput[Any]](output: O) -> O:
    logger.info("%s: up to date", output.name)
    return output


def report_elapsed_time(stage_name: str, start_time: float) -> float:
    """Log and return the seconds since the monotonic `start_time`."""
    elapsed_seconds = round(time.monotonic() - start_time, 1)
    logger.info("%s: done in %s", stage_name, format_duration(elapsed_seconds))
    return elapsed_seconds
