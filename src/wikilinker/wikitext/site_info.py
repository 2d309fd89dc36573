"""One wiki's conventions: namespaces, interwiki prefixes, link trail and URLs."""

import re
from functools import cached_property
from importlib.resources import files
from urllib.parse import quote, urlsplit

from pydantic import BaseModel

FILE_NAMESPACE = 6
CATEGORY_NAMESPACE = 14
# Classes of prefixes that are not namespaces
LANGUAGE_PREFIX = -10
INTERWIKI_PREFIX = -11
LOCAL_PREFIX = -12  # An interwiki prefix that leads back to this wiki

_CANONICAL_NAMESPACES = {
    "media": -2, "special": -1, "talk": 1, "user": 2, "user talk": 3, "project": 4, "project talk": 5,
    "file": FILE_NAMESPACE, "image": FILE_NAMESPACE, "file talk": 7, "image talk": 7, "mediawiki": 8,
    "mediawiki talk": 9, "template": 10, "template talk": 11, "help": 12, "help talk": 13,
    "category": CATEGORY_NAMESPACE, "category talk": 15, "module": 828,
}  # fmt: skip
# A dump's header has no aliases. Its siteinfo file has them all; these are for dumps without that file.
_WIKIMEDIA_ALIASES = {
    "en": {"wt": 5, "tm": 10, "portal": 100, "draft": 118, "mos": 126},
    "de": {"bild": FILE_NAMESPACE, "benutzerin": 2, "bd": 3, "wd": 5, "h": 12, "hd": 13, "p": 100, "pd": 101},
    "fr": {"discuter": 1, "utilisatrice": 2, "dw": 5},
    "ru": {
        "изображение": FILE_NAMESPACE,
        "к": CATEGORY_NAMESPACE,
        "вп": 4,
        "у": 2,
        "участница": 2,
        "оу": 3,
        "ш": 10,
        "про": 104,
    },
    "ar": {"صورة": FILE_NAMESPACE, "وب": 4, "مستخدمة": 2, "نو": 5},
    "zh": dict.fromkeys(["图像", "图片", "圖像", "圖片", "文件", "档案", "檔案"], FILE_NAMESPACE)
    | dict.fromkeys(["cat", "分类", "分類"], CATEGORY_NAMESPACE),
    "bg": {"картинка": FILE_NAMESPACE},
    "el": {"εικόνα": FILE_NAMESPACE},
}
_LINK_TRAIL_LETTERS = {
    "en": "a-z",
    "de": "a-zäöüß",
    "fr": "a-zàâçéèêîôûäëïöüùÇÉÂÊÎÔÛÄËÏÖÜÀÈÙ",
    "ru": "a-zа-яё",
    "ar": "a-zء-ي\u0610-\u061a\u064b-\u065f\u0670\u06d6-\u06dc\u06df-\u06e4\u06e7\u06e8\u06ea-\u06ed",
    "zh": "",
}
_LOWERCASE_LETTERS = "".join(letter for letter in map(chr, range(0x590)) if letter.islower() and letter.isalpha())
_PROJECTS = "wikipedia|wiktionary|wikibooks|wikinews|wikiquote|wikisource|wikiversity|wikivoyage|wikimedia"


class SiteInfo(BaseModel):
    """A dump's header. Snapshots store it under these field names."""

    name: str = ""
    sitename: str = ""
    language: str = "en"
    base: str = ""
    first_letter: bool = True
    namespaces: dict[str, int] = {}

    @property
    def label(self) -> str:
        return f"{self.name or urlsplit(self.base).hostname or 'an unnamed wiki'} ({self.language})"

    def is_other_wiki(self, other: SiteInfo) -> bool:
        """Compare the database names, or else the hosts. A header that has neither matches any wiki."""
        if self.name and other.name:
            return (self.name, self.language) != (other.name, other.language)
        return bool(self.base and other.base) and urlsplit(self.base).hostname != urlsplit(other.base).hostname

    @cached_property
    def is_wikimedia(self) -> bool:
        return bool(
            re.search(rf"\b({_PROJECTS})\.org$", urlsplit(self.base).hostname or "")
            or re.fullmatch(rf"{re.escape(self.language)}(wiki|{_PROJECTS})", self.name)
            or self.sitename == "Wikipedia"
        )

    @cached_property
    def prefixes(self) -> dict[str, int]:
        """The namespace or class of each lower-case prefix. `prefixes.txt` lists languages, then other sites."""
        prefixes = dict.fromkeys([*_PROJECTS.split("|"), "commons", "mw", "wikt"], INTERWIKI_PREFIX)
        if self.is_wikimedia:
            languages, sites = files(__package__).joinpath("prefixes.txt").read_text("utf-8").split("\n\n")
            prefixes |= {prefix.replace("_", " "): INTERWIKI_PREFIX for prefix in sites.split()}
            prefixes |= dict.fromkeys(languages.split(), LANGUAGE_PREFIX) | {
                self.language: LOCAL_PREFIX,
                "wp": 4,
                "wikipedia": 4,
            }
            prefixes |= _WIKIMEDIA_ALIASES.get(self.language, {})
            if self.language == "en" and self.name.endswith("wiki"):
                prefixes["w"] = LOCAL_PREFIX
        return prefixes | _CANONICAL_NAMESPACES | {name.lower(): key for name, key in self.namespaces.items() if name}

    @cached_property
    def link_trail(self) -> re.Pattern[str]:
        """The letters after a link that belong to its anchor: any lower-case letters, for an unlisted language."""
        letters = _LINK_TRAIL_LETTERS.get(self.language, _LOWERCASE_LETTERS)
        return re.compile(f"[{letters}]+" if letters else "(?!)")

    def get_url(self, title: str) -> str | None:
        url_prefix = re.match(r"https?://.*?(?:/wiki/|[?&]title=|index\.php/)|https?://.*/", self.base)
        return url_prefix[0] + quote(title.replace(" ", "_"), safe=";@$!*(),/~:") if url_prefix else None
