"""Small synthetic wikis, written as dumps and dump sites."""

import bz2
import gzip
import hashlib
import json
import random
import zipfile
from dataclasses import dataclass
from pathlib import Path
from xml.sax.saxutils import escape, quoteattr

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"
FORMATS = SHARED / "formats"
needs_shared = pytest.mark.skipif(not SHARED.exists(), reason="../shared/data does not exist")

HEADER = """<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/" version="0.11" xml:lang="en">
  <siteinfo><sitename>Wikipedia</sitename><dbname>testwiki</dbname><case>first-letter</case>
    <base>https://en.wikipedia.org/wiki/Main_Page</base>
    <namespaces><namespace key="0"/><namespace key="4">Wikipedia</namespace><namespace key="118">Draft</namespace>
    </namespaces></siteinfo>
"""


@dataclass(frozen=True)
class Page:
    id: int
    title: str
    text: str
    revision: int = 0
    day: str = "2026-12-01"

    def to_xml(self):
        target = self.text.removeprefix("#REDIRECT [[").removesuffix("]]")
        redirect = f"<redirect title={quoteattr(target)}/>" if self.text.startswith("#REDIRECT") else ""
        return (
            f"  <page>\n<title>{escape(self.title)}</title><ns>{118 * self.title.startswith('Draft:')}</ns>"
            f"<id>{self.id}</id>{redirect}<revision><id>{self.revision or self.id}</id>"
            f"<timestamp>{self.day}T00:00:00Z</timestamp><model>wikitext</model><text>{escape(self.text)}</text>"
            "</revision></page>\n"
        )


def create_pages(texts_by_title, first_id=1):
    return [Page(page_id, title, text) for page_id, (title, text) in enumerate(texts_by_title.items(), first_id)]


def write_dump(path, pages, header=HEADER, pages_per_stream=3):
    """Write plain XML, gzip or multistream bzip2, according to the suffix of `path`."""
    groups = [pages[start : start + pages_per_stream] for start in range(0, len(pages), pages_per_stream)]
    streams = [header, *("".join(page.to_xml() for page in group) for group in groups), "</mediawiki>\n"]
    compress = {".bz2": bz2.compress, ".gz": gzip.compress}.get(path.suffix, bytes)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"".join(compress(stream.encode()) for stream in streams))
    return path


def add_full_dump(site, day, pages, status="done", props=None):
    """Add a full dump to the dump site `site`. `props` is the VALUES clause of page_props."""
    directory = site / "testwiki" / day
    dump = write_dump(directory / f"testwiki-{day}-pages-articles-multistream.xml.bz2", pages)
    files = {"articlesmultistreamdump": dump}
    if props:
        files["pagepropstable"] = directory / f"testwiki-{day}-page_props.sql.gz"
        files["pagepropstable"].write_bytes(gzip.compress(f"INSERT INTO `page_props` VALUES {props};\n".encode()))
    jobs = {
        job: {
            "status": status,
            "files": {path.name: {"size": path.stat().st_size, "sha1": hashlib.sha1(path.read_bytes()).hexdigest()}},
        }
        for job, path in files.items()
    }
    (directory / "dumpstatus.json").write_text(json.dumps({"jobs": jobs}))
    return dump


def add_daily_dump(site, day, pages, status="done:all"):
    directory = site / "other" / "incr" / "testwiki" / day
    dump = write_dump(directory / f"testwiki-{day}-pages-meta-hist-incr.xml.bz2", pages)
    checksum = hashlib.md5(dump.read_bytes()).hexdigest()
    (directory / f"testwiki-{day}-md5sums.txt").write_text(f"{checksum} *{dump.name}")
    (directory / "status.txt").write_text(status)
    return dump


def write_yago(path, classes_by_title):
    """Write a YAGO release that assigns one class to each title."""
    facts = "@prefix yago: <http://yago-knowledge.org/resource/> .\n" + "".join(
        f'yago:e{index}\tschema:url\t"https://en.wikipedia.org/wiki/{title}"^^xsd:anyURI\t.\n'
        f"yago:e{index}\trdf:type\t{yago_class}\t.\nyago:e{index}\towl:sameAs\twd:Q{index + 100}\t.\n"
        for index, (title, yago_class) in enumerate(classes_by_title.items())
    )
    superclasses = [
        ("City", "schema:Organization"),
        ("City", "yago:Settlement"),
        ("Settlement", "schema:Place"),
        ("Chemist", "schema:Person"),
    ]
    taxonomy = "".join(f"yago:{child}\trdfs:subClassOf\t{parent}\t.\n" for child, parent in superclasses)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("yago-facts.ttl", facts)
        archive.writestr("yago-taxonomy.ttl", taxonomy)
    return path


WORDS_BY_SENSE = {
    "band": ["guitar", "album", "tour", "drummer"],
    "river": ["bridge", "valley", "flood", "delta"],
    "ship": ["hull", "cargo", "mast", "harbour"],
}
AMBIGUOUS_NAMES = [
    prefix + suffix
    for prefix in ("Bal", "Cor", "Dun", "Fen", "Gal", "Hol")
    for suffix in ("ix", "oda", "umar", "eth", "yne")
]


def generate_ambiguous_pages(page_count=900, first_id=1):
    """Return enough pages to train the rankers.

    Each name is a band, a river and a ship. The band has the highest prior, so only context selects the other senses.
    """
    generator = random.Random(0)
    texts = {}
    for index in range(page_count):
        sense = generator.choice(["band", *WORDS_BY_SENSE])
        sentences = [
            f"The {' '.join(generator.sample(WORDS_BY_SENSE[sense], 2))} of [[{name} ({sense})|{name}]] was known."
            for name in generator.sample(AMBIGUOUS_NAMES, 5)
        ]
        red_link = f"[[Zu{generator.random():.5f} {generator.choice(AMBIGUOUS_NAMES)}]]"
        texts[f"Story {index}"] = f"{' '.join(sentences)} See {red_link}."
    return create_pages(texts, first_id)


PAGES = create_pages({
    "Paris": "{{Infobox settlement}}'''Paris''' is the capital of [[France]]. It lies on the [[Seine]], by the [[Louvre]].",
    "Paris, Texas": "{{Infobox settlement}}'''Paris''' is a town in [[Texas]], near [[Dallas]]. It has a rodeo and cattle ranches.",
    "France": "'''France''' is a country. Its capital is [[Paris]], on the [[Seine]]. [[Marie Curie]] worked in [[Paris]].",
    "Texas": "'''Texas''' is a state. A rodeo with cattle is held in [[Paris, Texas|Paris]], north of [[Dallas]].",
    "Dallas": "'''Dallas''' is a city in [[Texas]]. [[AT&T]] has its seat there, and [[Conan O'Brien]] once visited a [[McDonald's]].",
    "Seine": "The '''Seine''' is a [[river]] of [[France]]. Its left [[Bank (geography)|bank]] faces the [[Louvre]].",
    "Marie Curie": "'''Marie Curie''' was a chemist in [[France]]. She studied radium. Curie never saw [[Oslo]].\n[[Category:1867 births]]",
    "Al Gore": "'''Al Gore''' is a politician. He spoke in [[Oslo]], [[Rome]] and [[St. Louis]].\n[[Category:Living people]]",
    "Oslo": "'''Oslo''' is a cold city. [[Al Gore]] got a prize there, and so did [[Marie Curie]]'s friend from [[İzmir]].",
    "Rome": "'''Rome''' is an old city on a [[river]]. [[New York University]] has a school there, unlike in [[New York]].",
    "New York University": "'''New York University''' is in [[New York]]. [[Conan O'Brien|O'Brien]] taught there.",
    "Mercury (planet)": "'''Mercury''' is the planet closest to the [[Sun]]. Its orbit is short, and craters cover it.",
    "Sun": "The '''Sun''' is a star. The planet [[Mercury (planet)|Mercury]] is in orbit around it.",
    "Paris (disambiguation)": "'''Paris''' may be:\n* [[Paris]]\n* [[Paris, Texas]]\n{{disambiguation}}",
    "Lutetia": "#REDIRECT [[City of Light]]",
    "City of Light": "#REDIRECT [[Paris]]",
})  # fmt: skip

BERGEN = Page(50, "Bergen", "'''Bergen''' is wetter than [[Oslo]].", 100, "2026-12-02")
