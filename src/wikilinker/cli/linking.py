"""The commands that read a snapshot."""

import sys
from pathlib import Path
from typing import Any

import click
import orjson

from wikilinker.cli import options
from wikilinker.cli.building import run_flow
from wikilinker.cli.options import MultiValueCommand, create_option, parse_method, parse_settings
from wikilinker.config import InboxConfig, LinkOptions, ResourceLimits
from wikilinker.snapshots.home import Home
from wikilinker.utils.network import create_listener
from wikilinker.utils.processes import limit_native_threads
from wikilinker.utils.progress import logger


@click.command(cls=MultiValueCommand)
@click.argument("files", nargs=-1)
@click.option("--text", help="A text to link, instead of files.")
@options.home
@options.snapshot
@click.option(
    "--format",
    "format_name",
    type=click.Choice(["jsonl", "table", "html", "csv"]),
    help="[default: table on a terminal, otherwise jsonl]",
)
@options.link_options
@create_option(LinkOptions, "explain", is_flag=True)
@options.field_names
@click.option("--workers", type=click.IntRange(1, 1024), default=1, help="Number of processes. [default: 1]")
@options.spacy_model
@options.method
def link(
    files: tuple[str, ...], text: str | None, home: str | None, format_name: str | None, workers: int, **values: Any
) -> None:
    """Link FILES, directories, or JSON lines on standard input (-).

    A .jsonl or .parquet file has one document per line or row, and any other file is one document. Files may be
    compressed. The exit status is 1 if a document could not be linked.
    """
    if (text is None and not files and sys.stdin.isatty()) or (text is not None and files):
        raise click.UsageError("Give files, - for standard input, or --text.")
    limit_native_threads()
    from wikilinker.batch import inputs
    from wikilinker.batch.jobs import LinkJob
    from wikilinker.rendering.formats import get_output_format
    from wikilinker.snapshots.snapshot import Snapshot

    format_name = format_name or ("table" if sys.stdout.isatty() and not values["explain"] else "jsonl")
    output_format = get_output_format(format_name)
    link_options = parse_settings(LinkOptions, values | ({"explain": True} if format_name == "html" else {}))
    inbox_config = parse_settings(InboxConfig, values)
    snapshot = Snapshot(Home.from_path(home), values["snapshot"])
    job = LinkJob(
        str(snapshot.home.root),
        snapshot.id,
        parse_method(values),
        link_options,
        output_format.render,
        values["spacy_model"],
    )
    paths = inputs.find_input_files(list(files or "-")) if text is None else []
    field_names = inputs.FieldNames(inbox_config.id_field, inbox_config.text_field)
    items = inputs.read_input_files(paths, field_names) if text is None else [inputs.validate_record({"text": text})]
    has_more_input = inputs.is_stdin_ready if None in paths else lambda: True
    failure_count = 0
    sys.stdout.write(output_format.head)
    for rendered, is_failure in job.stream_results(items, workers, has_more_input):
        sys.stdout.write(rendered)
        sys.stdout.flush()
        failure_count += is_failure
    sys.stdout.write(output_format.tail)
    if failure_count:
        raise click.ClickException(f"{failure_count} of the documents could not be linked. The output has each error.")


@click.command("link-inbox", cls=MultiValueCommand)
@click.argument("inbox")
@click.argument("outbox")
@options.home
@options.inbox_config
@options.link_options
@options.resources
def link_inbox(inbox: str, outbox: str, home: str | None, **values: Any) -> None:
    """Run the link flow once: link the new documents in INBOX into OUTBOX."""
    counts = run_flow(
        "link_inbox",
        inbox=inbox,
        outbox=outbox,
        home=home,
        intake=parse_settings(InboxConfig, values),
        options=parse_settings(LinkOptions, values),
        resources=parse_settings(ResourceLimits, values),
    )
    click.echo(orjson.dumps(counts))


@click.command()
@click.argument("corpora", nargs=-1, required=True)
@options.home
@options.snapshot
@click.option("--predictions", metavar="FILE", help="Score this output of another system, in the format of `link`.")
@click.option("--ablation", is_flag=True, help="Also score the paper's configurations, and omit each addition in turn.")
@click.option("--report", metavar="FILE", help="Write an HTML report with plots and errors.")
@click.option("--tac-titles", metavar="FILE", help="A table from TAC KBP's ids to titles.")
@click.option(
    "--only", metavar="FILTER", help="Score only the 'even' or 'odd' documents, or those whose id contains this."
)
@options.as_json
@options.method
@options.resources
def evaluate(corpora: tuple[str, ...], home: str | None, ablation: bool, as_json: bool, **values: Any) -> None:
    """Score the snapshot, or another system's output, on labelled CORPORA."""
    from wikilinker.evaluation.runner import run_evaluation
    from wikilinker.evaluation.tables import build_score_tables
    from wikilinker.rendering.text import format_table

    parameters = {name: values[name] for name in ("snapshot", "predictions", "report", "tac_titles", "only")}
    parameters["method"] = parse_method(values)
    if ablation:  # Only an ablation has shards, which justify the start-up time of a flow.
        resources = parse_settings(ResourceLimits, values)
        results = run_flow(
            "evaluate", corpora=list(corpora), home=home, ablation=True, resources=resources, **parameters
        )
    else:
        results = run_evaluation(list(corpora), Home.from_path(home), **parameters)
    if as_json:
        click.echo(orjson.dumps(results))
    else:
        tables = build_score_tables(results)
        click.echo("\n".join(f"{title}\n\n{format_table(header, rows)}" for title, header, rows in tables))


@click.command()
@click.argument("table", type=click.Choice(["articles", "concepts", "redirects", "anchors", "changes", "database"]))
@options.home
@options.snapshot
@click.option("--since", metavar="SNAPSHOT", help="For changes: the earlier snapshot, which may have been pruned.")
@click.option("--output", metavar="FILE", help="Write a .parquet or .jsonl file, or for database a .duckdb file.")
def export(table: str, home: str | None, snapshot: str | None, since: str | None, output: str | None) -> None:
    """Print a table as JSON lines, or write it to a file.

    `database` writes the first four tables and the link graph to one DuckDB file.
    """
    from wikilinker.export import write_database, write_json_lines, write_table_file
    from wikilinker.snapshots.snapshot import Snapshot

    if table == "database" and not output:
        raise click.UsageError("`export database` needs --output FILE.duckdb.")
    source = Snapshot(Home.from_path(home), snapshot)
    if not output:
        write_json_lines(sys.stdout.buffer, source, table, since)
    elif table == "database":
        write_database(Path(output), source, since)
    else:
        write_table_file(Path(output), source, table, since)


@click.command()
@options.home
@click.option("--host", default="127.0.0.1", show_default=True, help="The service has no authentication.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)
@options.spacy_model
@options.method
def serve(home: str | None, host: str, port: int, spacy_model: str | None, **values: Any) -> None:
    """Start the HTTP service and its page."""
    limit_native_threads()
    import uvicorn

    from wikilinker.service.app import create_app
    from wikilinker.service.live import LiveLinker

    with create_listener(host, port) as listener:
        live_linker = LiveLinker(Home.from_path(home), parse_method(values), spacy_model)
        message = "Serving snapshot %s at http://%s:%d, with the API's docs at /docs"
        logger.info(message, live_linker.linker.snapshot, *listener.getsockname()[:2])
        uvicorn.Server(uvicorn.Config(create_app(live_linker), log_level="warning")).run([listener])


COMMANDS = link, link_inbox, evaluate, export, serve
