"""Options that several commands share. Their help texts are the descriptions of the settings."""

from collections.abc import Callable
from typing import Any, get_args

import click

from wikilinker.config import (
    DEFAULT_MAX_AGE_DAYS,
    BuildConfig,
    InboxConfig,
    LinkOptions,
    Method,
    ResourceLimits,
    Settings,
)
from wikilinker.entity_types import normalize_entity_type

type Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


class MultiValueCommand(click.Command):
    """Accepts several values after one repeatable flag, as in `--dump a.bz2 b.bz2`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        repeatable_flags = {
            flag for option in self.params if getattr(option, "multiple", False) for flag in option.opts
        }
        expanded_arguments: list[str] = []
        for argument in args:
            flag = expanded_arguments[-2] if len(expanded_arguments) > 1 else ""
            # The files of `link` may follow the values of --types.
            is_value = not argument.startswith("-") and (flag != "--types" or bool(normalize_entity_type(argument)))
            expanded_arguments += [flag, argument] if flag in repeatable_flags and is_value else [argument]
        return super().parse_args(ctx, expanded_arguments)


def combine_options(*decorators: Decorator) -> Decorator:
    def apply_decorators(function: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply_decorators


def create_option(settings_type: type[Settings], name: str, flag: str | None = None, **attributes: Any) -> Decorator:
    """Return an option for the field `name`. It is None if omitted, so that the field's default applies."""
    field = settings_type.model_fields[name]
    if choices := [choice for choice in get_args(field.annotation) if isinstance(choice, str)]:
        attributes.setdefault("type", click.Choice(choices))
    help_text = f"{field.description}."
    if field.default not in (None, []) and not isinstance(field.default, bool):
        help_text += f" [default: {field.default}]"
    return click.option(flag or f"--{name.replace('_', '-')}", name, default=None, help=help_text, **attributes)


def select_given_values(settings_type: type[Settings], values: dict[str, Any]) -> dict[str, Any]:
    """Return the fields of `settings_type` that the user set on the command line."""
    return {name: value for name in settings_type.model_fields if (value := values.get(name)) not in (None, ())}


def parse_settings[S: Settings](settings_type: type[S], values: dict[str, Any]) -> S:
    return settings_type.validate_values(**select_given_values(settings_type, values))


def parse_method(values: dict[str, Any]) -> Method:
    create_method = Method.paper if values["search"] == "paper" else Method.validate_values
    return create_method(**select_given_values(Method, values))


home = click.option(
    "--home", metavar="DIR", help="The home directory; by default WIKILINKER_HOME, or else the user's data directory."
)
snapshot = click.option("--snapshot", metavar="ID", help="Use this retained snapshot instead of the current one.")
force = click.option("--force", is_flag=True, help="Publish even if the quality gate rejects the result.")
scheduled = click.option(
    "--scheduled", is_flag=True, help="Behave as a scheduled run, for cron: publish nothing after a rollback."
)
max_age_days = click.option(
    "--max-age-days", type=float, help=f"A scheduled refresh fails on older data. [default: {DEFAULT_MAX_AGE_DAYS}]"
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
spacy_model = create_option(BuildConfig, "spacy_model", metavar="NAME")
resources = combine_options(
    create_option(ResourceLimits, "workers", type=int),
    create_option(ResourceLimits, "memory", metavar="SIZE"),
    create_option(ResourceLimits, "dask_address", metavar="ADDRESS"),
)
sources = combine_options(
    create_option(BuildConfig, "dumps", "--dump", multiple=True, metavar="FILE..."),
    create_option(BuildConfig, "yago", metavar="URL_OR_FILE"),
    create_option(BuildConfig, "entities", metavar="FILE"),
    create_option(BuildConfig, "overrides", metavar="FILE"),
    create_option(BuildConfig, "gate_corpus", metavar="PATH"),
)
method = combine_options(
    create_option(Method, "search", "--method"),
    create_option(Method, "ranker"),
    create_option(Method, "candidates", type=int),
    create_option(Method, "expansion", "--expansion/--no-expansion"),
    create_option(Method, "syntax", "--syntax/--no-syntax"),
    create_option(Method, "coverage"),
    create_option(Method, "best_fit"),
)
link_options = combine_options(
    create_option(LinkOptions, "top_k", type=int),
    create_option(LinkOptions, "types", multiple=True, metavar="TYPE..."),
    create_option(LinkOptions, "min_confidence", type=float),
    create_option(LinkOptions, "mentions"),
)
field_names = combine_options(
    create_option(InboxConfig, "id_field", metavar="NAME"), create_option(InboxConfig, "text_field", metavar="NAME")
)
inbox_config = combine_options(
    field_names,
    create_option(InboxConfig, "format"),
    create_option(InboxConfig, "relink", "--relink/--no-relink"),
    create_option(InboxConfig, "settle_seconds", type=float),
)
