import shutil

from helpers import export_rows_by_title, find_spans, format_json_lines, get_titles, open_snapshot, read_manifest

from wikilinker import Linker, Method, flows
from wikilinker.corpora.reader import read_corpus
from wikilinker.models.ranker_set import RankerName, Rankers
from wikilinker.models.rankers import TreeEnsemble
from wikilinker.training.splits import Split, get_split


def test_rankers_learn_context_from_wiki_links(trained_home):
    rankers = Rankers.from_directories(open_snapshot(trained_home).directories).read_ranker_set()
    assert isinstance(rankers.models[RankerName.FIRST_PASS], TreeEnsemble)
    assert isinstance(rankers.models[RankerName.SECOND_PASS], TreeEnsemble)
    text = "A flood broke the bridge over the Corix, in the valley of the Dunoda."
    spans = find_spans(text, "Corix", "Dunoda")
    assert get_titles(Linker.open(trained_home).link(text, spans)) == ["Corix (river)", "Dunoda (river)"]
    prior_linker = Linker.open(trained_home, method=Method(ranker="prior"))
    assert get_titles(prior_linker.link(text, spans)) == ["Corix (band)", "Dunoda (band)"]
    assert read_manifest(trained_home)["scores"]["held-out accuracy"]["value"] > 0.9


def test_rankers_learn_from_user_corpus_without_storing_it_in_snapshot(shared_home, tmp_path):
    home = shutil.copytree(shared_home, tmp_path / "home")
    text = "Paris, Oslo and Gore"
    mentions = [
        {"start": 0, "end": 5, "title": "Paris, Texas"},
        {"start": 7, "end": 11, "title": "Oslo"},
        {"start": 16, "end": 20, "title": None},
    ]
    corpus_path = tmp_path / "corpus.jsonl"
    corpus_path.write_text(format_json_lines([{"text": text, "mentions": mentions}] * 400))

    def measure_accuracy():
        return flows.evaluate([str(corpus_path)], str(home), only="400")["corpus"]["accuracy"]

    assert measure_accuracy() < 1
    trained_id = flows.train(str(home), [str(corpus_path)], force=True)
    assert measure_accuracy() == 1
    assert flows.train(str(home)) == trained_id
    assert not any(text.encode() in path.read_bytes() for path in open_snapshot(home).path.rglob("*.json*"))


def test_gate_articles_are_selected_by_page_id(trained_home):
    articles = export_rows_by_title(trained_home, "articles")
    documents = read_corpus(Rankers.from_directories(open_snapshot(trained_home).directories).gate_corpus_path)
    assert {get_split(articles[document.id.rpartition(" ")[0]]["page_id"]) for document in documents} == {Split.GATE}
