import shutil

import numpy as np
import pytest
from helpers import build_home, find_spans, get_titles, open_snapshot, read_manifest, refresh_home
from wikis import Page, add_daily_dump

from wikilinker import Linker, Method, WikilinkerError
from wikilinker.linking.artifacts import SnapshotArtifacts
from wikilinker.models.context_features import hash_mention_windows, tokenize_contexts


def score_titles(home, text, name, titles):
    artifacts = SnapshotArtifacts(open_snapshot(home).directories)
    features = hash_mention_windows(tokenize_contexts([text]), *np.array([(0, *find_spans(text, name)[0])]).T)
    concept_vectors = artifacts.context_model.get_concept_vectors(artifacts.kb.lookup_titles(titles))
    return concept_vectors @ artifacts.context_model.embed_contexts(features)[0]


def test_stand_alone_system_ranks_by_context(trained_home):
    text = "The cargo mast of Corix was known."
    linker = Linker.open(trained_home, method=Method(ranker="completion"))
    assert get_titles(linker.link(text, find_spans(text, "Corix"))) == ["Corix (ship)"]


def test_occurrences_of_one_name_can_have_different_senses(trained_home):
    filler = " It was so." * 8
    text = f"The guitar album of Corix was known.{filler} The drummer tour of Corix was known.{filler}"
    text += " The cargo mast of Corix was known."
    links = [link for link in Linker.open(trained_home).link(text).mentions if link.text == "Corix"]
    assert [link.title for link in links] == ["Corix (band)", "Corix (band)", "Corix (ship)"]
    assert [link.candidates[0].title for link in links] == [link.title for link in links]


def test_refresh_gives_new_concept_a_vector_from_its_title(trained_home, tmp_path):
    home = shutil.copytree(trained_home, tmp_path / "home")
    pages = [Page(5000, "Zorp (ship)", "New.", 5000), Page(5001, "Zorp (band)", "New.", 5001)]
    refresh_home(home, dumps=[add_daily_dump(tmp_path / "site", "20261202", pages)])
    assert read_manifest(home)["stages"]["context"]["embedded_concept_count"] == 2
    ship_score, band_score = score_titles(home, "The cargo hull of Zorp", "Zorp", ["Zorp (ship)", "Zorp (band)"])
    assert ship_score > band_score


def test_syntax_needs_parsed_snapshot(home, site):
    assert read_manifest(home)["spacy_model"] is None
    with pytest.raises(WikilinkerError, match="--context-tokens"):
        Linker.open(home, method=Method(syntax=True))
    build_home(home, wiki="testwiki", mirror=site, context_tokens=2000, spacy_model="en_core_web_sm")
    assert get_titles(Linker.open(home, method=Method(syntax=True)).link("We left Oslo.")) == ["Oslo"]
