"""The Jinja environment of all HTML output."""

from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import jinja2


@cache
def _get_environment() -> jinja2.Environment:
    import jinja2  # Only HTML output needs it, and the import would delay every `link` command.

    loader = jinja2.PackageLoader("wikilinker", package_path="")
    return jinja2.Environment(
        loader=loader, autoescape=True, keep_trailing_newline=True, undefined=jinja2.StrictUndefined
    )


def render_template(template_path: str, **variables: Any) -> str:
    """Render the template at `template_path`, which is relative to the wikilinker package."""
    return _get_environment().get_template(template_path).render(variables)
