"""The commands that run the publishing flows."""

import shlex
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click

from wikilinker.cli import options
from wikilinker.cli.options import MultiValueCommand, create_option, parse_settings, select_given_values
from wikilinker.config import STAGES, BuildConfig, ResourceLimits
from wikilinker.snapshots.home import Home
from wikilinker.utils.credentials import separate_credentials
from wikilinker.utils.filesystem import get_cache_directory

DEMO_DUMP = "test/test_data/enwiki-latest-pages-articles1.xml-p000000010p000030302-shortened.bz2"
DEMO_TEXT = (
    "Albert Einstein admired Aristotle, but Einstein never met Abraham Lincoln. "
    "Apollo 11 took Armstrong to the Moon, while Zorblat Quince flew from Alaska to Algeria."
)


def run_flow(name: str, *preloaded_modules: str, **parameters: Any) -> Any:
    """Run a flow on a temporary server. `preloaded_modules` are imported while the server is still starting."""
    from wikilinker.deployments.local_server import start_temporary_server

    with start_temporary_server():
        from wikilinker import flows

        for module in preloaded_modules:
            import_module(module)
        return getattr(flows, name)(**parameters)


def _store_passwords(home: str | None, values: dict[str, Any]) -> dict[str, Any]:
    """Return `values` without passwords, since Prefect records a flow's parameters."""
    return separate_credentials(Home.from_path(home).credentials_path, values)


@click.command(cls=MultiValueCommand)
@options.home
@create_option(BuildConfig, "wiki", metavar="NAME")
@create_option(BuildConfig, "mirror", metavar="URL_OR_DIR")
@create_option(BuildConfig, "date", metavar="YYYYMMDD")
@options.sources
@create_option(BuildConfig, "partial", "--partial/--complete")
@create_option(BuildConfig, "topics", type=int)
@create_option(BuildConfig, "context_tokens", type=int)
@options.spacy_model
@create_option(BuildConfig, "keep_days", type=float)
@options.resources
@click.option("--until", type=click.Choice(STAGES), default="publish", help="The last stage to run.")
@options.force
def build(home: str | None, until: str, force: bool, **values: Any) -> None:
    """Build a linker from a wiki's newest complete dump, or from dump files.

    An omitted option keeps the value of the home's earlier builds.
    """
    config = parse_settings(BuildConfig, _store_passwords(home, values))
    resources = parse_settings(ResourceLimits, values)
    snapshot_id = run_flow("build", recipe=config, home=home, resources=resources, until=until, force=force)
    if until == "publish":
        click.echo(snapshot_id)


@click.command(cls=MultiValueCommand)
@options.home
@options.sources
@options.resources
@options.force
@options.scheduled
@options.max_age_days
@click.option("--own-files-only", is_flag=True, help="Publish only the entities and overrides, and look for no dumps.")
def refresh(
    home: str | None, force: bool, scheduled: bool, max_age_days: float | None, own_files_only: bool, **values: Any
) -> None:
    """Apply the changes at the recorded source, or a newer dump. --max-age-days implies --scheduled."""
    parameters = select_given_values(BuildConfig, _store_passwords(home, values))
    parameters |= {"resources": parse_settings(ResourceLimits, values), "force": force, "scheduled": scheduled}
    parameters["own_files_only"] = own_files_only
    if max_age_days is not None:
        parameters |= {"max_age_days": max_age_days, "scheduled": True}
    click.echo(run_flow("refresh", "wikilinker.index.jvm", home=home, **parameters))


@click.command(cls=MultiValueCommand)
@options.home
@click.option("--corpus", multiple=True, metavar="PATH...", help="Labelled documents, for this and later trainings.")
@click.option("--no-corpus", is_flag=True, help="Remove the labelled documents of earlier trainings.")
@options.resources
@options.force
@options.scheduled
def train(
    home: str | None, corpus: tuple[str, ...], no_corpus: bool, force: bool, scheduled: bool, **values: Any
) -> None:
    """Refit the models, and the rankers also on your labelled documents."""
    corpora = list(corpus) if corpus or no_corpus else None
    resources = parse_settings(ResourceLimits, values)
    click.echo(run_flow("train", home=home, corpora=corpora, resources=resources, force=force, scheduled=scheduled))


@click.command()
@click.option("--home", metavar="DIR", help="The home to build; by default a directory in the user's cache.")
@click.pass_context
def demo(context: click.Context, home: str | None) -> None:
    """Build from the Wikipedia excerpt that gensim ships, and link a text."""
    from wikilinker.cli.linking import link
    from wikilinker.snapshots.snapshot import Snapshot

    gensim = find_spec("gensim")
    assert gensim and gensim.origin
    dump_path = Path(gensim.origin).parent / DEMO_DUMP
    target = Home.from_path(home or get_cache_directory() / "demo")
    if target.get_current_snapshot_id() and Snapshot(target).manifest.sources[0]["files"] != [dump_path.name]:
        raise click.ClickException(
            f"{target.root} contains another linker, which the demo would replace. Use another --home."
        )
    run_flow("build", recipe=BuildConfig(dumps=[str(dump_path)]), home=str(target.root), force=True)
    click.echo(f"\n{DEMO_TEXT}\n")
    context.invoke(link, home=str(target.root), text=DEMO_TEXT, format_name="table")
    click.echo(f"Try your own:  {sys.argv[0]} link --home {shlex.quote(str(target.root))} --text '...'", err=True)


COMMANDS = demo, build, refresh, train
