"""Combining the given settings with those that the home has recorded."""

from pathlib import Path

from wikilinker.config import DISABLED, BuildConfig
from wikilinker.errors import WikilinkerError
from wikilinker.kb.custom_entities import CUSTOM_FILE_FIELDS
from wikilinker.snapshots.home import Home
from wikilinker.snapshots.snapshot import read_recorded_config
from wikilinker.sources.download import resolve_location
from wikilinker.utils.credentials import load_credentials, separate_credentials


def resolve_config(home: Home, config: BuildConfig) -> BuildConfig:
    """Return `config` as a manifest records it: with its defaults, with absolute paths, and without passwords."""
    config = config.replace_fields(mirror=config.dump_site, keep_days=config.retention_days)
    config = config.replace_fields(**separate_credentials(home.credentials_path, config.model_dump()))
    load_credentials(home.credentials_path)
    locations = {name: getattr(config, name) for name in ("mirror", "yago", "gate_corpus", *CUSTOM_FILE_FIELDS)}
    if config.spacy_model and Path(config.spacy_model).is_dir():
        locations["spacy_model"] = config.spacy_model
    resolved = {name: resolve_location(value) for name, value in locations.items() if value not in (None, DISABLED)}
    return config.replace_fields(dumps=list(map(resolve_location, config.dumps)), **resolved)


def inherit_recorded_config(home: Home, config: BuildConfig) -> BuildConfig:
    """Fill the unset fields of `config` from the home's settings. A home can't change its wiki."""
    if not home.get_current_snapshot_id():
        return config
    recorded = read_recorded_config(home)
    if config.wiki and recorded.wiki not in (None, config.wiki):
        raise WikilinkerError(f"{home.root} was built from {recorded.wiki}, not {config.wiki}. Use another --home.")
    given_fields = config.model_dump(exclude_none=True, exclude={"wiki", "dumps"})
    source = config if config.wiki or config.dumps else recorded
    return recorded.replace_fields(**given_fields | {"wiki": source.wiki, "dumps": source.dumps, "date": config.date})
