"""The task that parses dumps into pages."""

from wikilinker.extraction.pages import Pages, build_pages, read_dump_site_info, update_pages
from wikilinker.pipeline.stage_cache import StageRunner, report_cached_output
from wikilinker.tasks.decorators import create_stage_task
from wikilinker.tasks.download import SourceFiles


@create_stage_task
def extract_pages(runner: StageRunner, files: SourceFiles) -> Pages:
    """Parse pages into text, links and redirects, with one `parse_dump_shard` task per shard."""
    plan = runner.plan
    if not files.dumps:
        return report_cached_output(plan.get_parent_output(Pages))
    parent = plan.open_parent()
    read_dump_site_info(files.dumps, files.download_directory, parent.manifest.wiki if parent else None)
    file_keys = [[file.key for file in dump.files] for dump in files.dumps]
    return runner.run_cached_stage(
        Pages,
        inputs=(file_keys, (plan.get_parent_output(Pages).key, plan.force) if plan.is_incremental else None),
        build=lambda context: build_pages(context, files.dumps, files.download_directory),
        update=lambda context, base: update_pages(context, base, files.dumps, files.download_directory, plan.force),
    )
