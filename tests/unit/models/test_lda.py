import numpy as np
import pytest
from gensim.models import LdaModel

from wikilinker.models.lda import TopicModel, save_term_weights
from wikilinker.models.vocabulary import HashedVocabulary
from wikilinker.text.tokenizer import hash_phrases

TOPIC_COUNT = 4
TERMS_PER_TOPIC = 10
TERM_HASHES = hash_phrases([f"term{index}" for index in range(TOPIC_COUNT * TERMS_PER_TOPIC)])


def generate_documents(count, seed):
    """Return documents of 60 term indices. Each mixes the topics, which have disjoint terms."""
    generator = np.random.default_rng(seed)
    mixtures = generator.dirichlet(np.full(TOPIC_COUNT, 0.2), count)
    topic_ids = np.array([generator.choice(TOPIC_COUNT, 60, p=mixture) for mixture in mixtures])
    return topic_ids * TERMS_PER_TOPIC + generator.integers(TERMS_PER_TOPIC, size=topic_ids.shape)


def to_gensim_corpus(documents):
    return [list(zip(*np.unique(document, return_counts=True), strict=True)) for document in documents]


@pytest.fixture(scope="module")
def gensim_model():
    return LdaModel(to_gensim_corpus(generate_documents(200, seed=0)), TOPIC_COUNT, passes=5, random_state=0)


@pytest.fixture(scope="module")
def model(gensim_model, tmp_path_factory):
    directory = tmp_path_factory.mktemp("lda")
    HashedVocabulary.create_files(directory, TERM_HASHES)
    save_term_weights(directory, gensim_model.get_topics().T)
    return TopicModel(directory)


def infer_mixtures(model, hashes_by_document):
    offsets = np.cumsum([0, *map(len, hashes_by_document)])
    return model.compute_square_roots(model.infer_topics(np.concatenate(hashes_by_document), offsets)) ** 2


def test_inference_matches_gensim(model, gensim_model):
    documents = generate_documents(50, seed=1)
    gammas, _ = gensim_model.inference(to_gensim_corpus(documents))
    expected_mixtures = gammas / gammas.sum(axis=1, keepdims=True)
    assert set(expected_mixtures.argmax(axis=1)) == set(range(TOPIC_COUNT))
    assert infer_mixtures(model, TERM_HASHES[documents]) == pytest.approx(expected_mixtures, abs=0.05)


def test_inference_is_independent_of_batch(model):
    documents = TERM_HASHES[generate_documents(5, seed=1)]
    separate_mixtures = [infer_mixtures(model, [document])[0].tolist() for document in documents]
    assert infer_mixtures(model, documents).tolist() == separate_mixtures


def test_document_without_vocabulary_terms_has_no_topics(model):
    assert not infer_mixtures(model, [hash_phrases(["absent"]), TERM_HASHES[:0]]).any()
