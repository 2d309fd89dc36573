import pytest
from stage_helpers import build_documents, run_stage
from wikis import create_pages

from wikilinker.entity_typing.concept_types import ConceptTypes, build_concept_types
from wikilinker.models.link_probability import LinkProbability, LinkProbabilityReader, build_link_probability
from wikilinker.models.word_statistics import Usage
from wikilinker.text.tokenizer import hash_phrases, tokenize_texts


@pytest.fixture(scope="module")
def reader(tmp_path_factory):
    directory = tmp_path_factory.mktemp("link-probability")
    texts = {
        f"Story {index}": "The [[Bank of England]] is by the river, said Governor [[Ann Lee]]." for index in range(19)
    }
    texts["Geography"] = "Filler. " * 2000 + "A [[River]] flows past [[Larvik]] to the [[Bank of England]]."
    texts["Ann Lee"] = "[[Category:Living people]]"
    documents = build_documents(directory, create_pages(texts))
    types = run_stage(directory, ConceptTypes, build_concept_types, documents, [], [])
    arguments = documents.pages, documents.statistics, types
    return LinkProbabilityReader(run_stage(directory, LinkProbability, build_link_probability, *arguments))


def get_probabilities(reader, phrase):
    return [values.item() for values in reader.get_probabilities(hash_phrases([phrase]))]


@pytest.mark.parametrize(
    ("phrase", "link_count", "lowercase_count"),
    [("Bank of England", 20, 0), ("BANK OF ENGLAND", 20, 0), ("river", 1, 19)],
)
def test_probabilities_are_shares_of_all_occurrences(reader, phrase, link_count, lowercase_count):
    """Each phrase occurs 20 times, once at the end of a long page."""
    assert get_probabilities(reader, phrase) == pytest.approx([(link_count + 0.5) / 21, lowercase_count / 20])


@pytest.mark.parametrize("phrase", ["Larvik", "Atlantis", ""])
def test_rare_phrase_has_default_probabilities(reader, phrase):
    assert get_probabilities(reader, phrase) == [1, 0]


def test_word_usage_marks_titles_common_words_and_stop_words(reader):
    governor, england, said, however, unknown = reader.words.get_usage(
        tokenize_texts(["Governor England said However Zorp"]).hashes
    )
    assert governor[Usage.BEFORE_PERSON] > 0.4 > england[Usage.BEFORE_PERSON] == 0
    assert england[Usage.NAME_END] == pytest.approx(20 / 22)
    assert min(said[Usage.LOWERCASE], however[Usage.LOWERCASE]) > 0.9 > england[Usage.LOWERCASE] == 0
    assert not unknown.any()
