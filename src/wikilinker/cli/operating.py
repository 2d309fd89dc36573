"""The commands that schedule runs and maintain a home."""

import os
from pathlib import Path
from typing import Any

import click
import orjson

from wikilinker.cli import options
from wikilinker.config import DeploymentConfig, InboxConfig
from wikilinker.deployments import local_server
from wikilinker.errors import WikilinkerError
from wikilinker.snapshots.home import PAUSE_MESSAGE, Home
from wikilinker.utils.processes import supervise_descendants
from wikilinker.utils.progress import logger

_SCHEDULED_FLOWS = ("refresh", "train", "link")
_deployment_options = options.combine_options(
    options.home,
    click.option("--inbox", metavar="DIR_OR_URL", help="Where the link flow reads documents."),
    click.option("--outbox", metavar="DIR_OR_URL", help="Where the link flow writes results."),
    options.inbox_config,
    *(
        click.option(f"--{name}-cron", metavar="CRON", help=f"The {name} flow's schedule in UTC, or 'none'.")
        for name in _SCHEDULED_FLOWS
    ),
    options.max_age_days,
    options.create_option(DeploymentConfig, "name"),
)


def _parse_deployment_config(values: dict[str, Any]) -> DeploymentConfig:
    if bool(values["inbox"]) != bool(values["outbox"]):
        raise click.UsageError("Give both --inbox and --outbox, or neither.")
    absolute_paths = {
        name: str(Path(location).resolve())
        for name in ("inbox", "outbox")
        if (location := values[name]) and "://" not in location
    }
    crons = {name: cron for name in _SCHEDULED_FLOWS if (cron := values[f"{name}_cron"])}
    inbox_config = options.select_given_values(InboxConfig, values) or None
    return options.parse_settings(
        DeploymentConfig, values | absolute_paths | {"crons": crons, "inbox_config": inbox_config}
    )


@click.command()
@_deployment_options
@click.option("--port", type=click.IntRange(1, 65535), default=4200, show_default=True, help="The Prefect UI's port.")
def schedule(home: str | None, port: int, **values: Any) -> None:
    """Start the Prefect UI, or use PREFECT_API_URL, and run the deployments.

    Schedules and parameters that you change in the UI survive a restart.
    """
    home_directory = Home.from_path(home)
    config = _parse_deployment_config(values)
    os.environ["WIKILINKER_HOME"] = str(home_directory.root)
    lock_path = home_directory.prefect_directory / f"{config.name}.lock"
    with (
        supervise_descendants(lock_path, f"`wikilinker schedule` is already running for {home_directory.root}."),
        local_server.start_persistent_server(home_directory.prefect_directory, port) as url,
    ):
        from wikilinker.deployments.definitions import serve_deployments

        logger.info("The Prefect UI is at %s. Ctrl-C stops the schedules.", url)
        serve_deployments(home_directory, config)


@click.command()
@click.option("--pool", required=True, metavar="NAME", help="The work pool. Its workers need wikilinker and the home.")
@_deployment_options
def deploy(home: str | None, pool: str, **values: Any) -> None:
    """Register the deployments on your work pool."""
    local_server.apply_default_settings()
    from wikilinker.deployments.definitions import get_api_url, register_deployments

    local_server.check_server_health(get_api_url())
    click.echo("\n".join(register_deployments(Home.from_path(home), _parse_deployment_config(values), pool)))


@click.command()
@options.home
@options.as_json
def status(home: str | None, as_json: bool) -> None:
    """Show the snapshots, and the date of the newest applied dump."""
    from wikilinker.rendering.text import format_table
    from wikilinker.snapshots.snapshot import get_status, tabulate_snapshots

    report = get_status(Home.from_path(home))
    if as_json:
        click.echo(orjson.dumps(report))
        return
    if not report["current"]:
        click.echo(f"{report['home']} has no snapshot yet. Run `wikilinker build` first, or give --home.")
        return
    click.echo(f"Home: {report['home']}\nCurrent snapshot: {report['current']}\nData as of: {report['data_reaches']}")
    if report["gaps"]:
        click.echo(f"Gap until the next full dump: {', '.join(report['gaps'])}")
    if report["paused"]:
        click.echo(PAUSE_MESSAGE)
    click.echo("\n" + format_table(*tabulate_snapshots(Home.from_path(home))), nl=False)


@click.command()
@options.home
@click.option("--to", "target_id", metavar="ID", help="A retained snapshot; by default the previous one.")
def rollback(home: str | None, target_id: str | None) -> None:
    """Switch to an earlier snapshot, and pause scheduled publishing."""
    from wikilinker.rollback import roll_back_snapshot

    home_directory = Home.from_path(home)
    replaced_id, snapshot_id = roll_back_snapshot(home_directory, target_id)
    click.echo(snapshot_id)
    if api_url := local_server.get_configured_api_url():  # A rollback must succeed without a server.
        try:
            local_server.check_server_health(api_url, timeout_seconds=5)
        except WikilinkerError:
            logger.info("No event was sent, because no Prefect server responds at PREFECT_API_URL.")
        else:
            from wikilinker.tasks.reporting import report_rollback

            report_rollback(home_directory, replaced_id, snapshot_id)


@click.command()
@options.home
def resume(home: str | None) -> None:
    """Let scheduled runs publish again after a rollback."""
    Home.from_path(home).resume_publishing()


@click.command()
@options.home
@options.snapshot
def verify(home: str | None, snapshot: str | None) -> None:
    """Check every file of a snapshot against its checksum."""
    from wikilinker.snapshots.integrity import verify_snapshot
    from wikilinker.snapshots.snapshot import Snapshot

    verified = Snapshot(Home.from_path(home), snapshot)
    verify_snapshot(verified)
    click.echo(f"All {len(verified.manifest.files):,} files of snapshot {verified.id} are intact.")


@click.command()
@click.argument("source", metavar="FROM")
@click.argument("target", metavar="TO")
@click.option("--home", hidden=True, expose_value=False)
def sync(source: str, target: str) -> None:
    """Copy the current snapshot between homes, or to and from an fsspec URL."""
    from wikilinker.snapshots.replication import sync_snapshot

    result = sync_snapshot(source, target)
    percent = 100 * result.transferred_bytes / result.snapshot_bytes
    logger.info("sync: transferred %.1f MB, %.1f%% of the snapshot", result.transferred_bytes / 1e6, percent)
    click.echo(result.snapshot_id)


COMMANDS = status, verify, rollback, resume, sync, schedule, deploy
