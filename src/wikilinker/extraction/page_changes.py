"""Which pages a run added, edited or removed."""

from typing import NamedTuple

from wikilinker.extraction.pages import Pages
from wikilinker.utils.database import connect_database, create_parquet_views

_EXAMPLE_COUNT = 5


class PageChange(NamedTuple):
    name: str
    page_count: int
    example_titles: list[str]

    def __str__(self) -> str:
        examples = f" (such as {'; '.join(self.example_titles)})" if self.example_titles else ""
        return f"{self.page_count:,} {self.name}{examples}"


def compare_pages(old: Pages, new: Pages) -> list[PageChange]:
    """Return the changes to articles, redirects and disambiguation pages. A rename counts as an edit."""
    with connect_database(new.directory.parent) as database:
        create_parquet_views(database, old_pages=old.current_pages_path, new_pages=new.current_pages_path)
        rows = database.execute(f"""
            SELECT CASE WHEN old.title IS NULL THEN 'added' WHEN new.title IS NULL THEN 'removed' ELSE 'edited' END,
                   count(*), min_by(coalesce(new.title, old.title), page_id, {_EXAMPLE_COUNT})
            FROM (FROM old_pages WHERE kind != 'other') old FULL JOIN (FROM new_pages WHERE kind != 'other') new
            USING (page_id) WHERE (old.revision, old.title) IS DISTINCT FROM (new.revision, new.title) GROUP BY ALL
        """).fetchall()
    changes = {row[0]: PageChange(*row) for row in rows}
    return [changes.get(name, PageChange(name, 0, [])) for name in ("added", "edited", "removed")]
