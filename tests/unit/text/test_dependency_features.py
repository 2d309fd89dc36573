from wikilinker.text.dependency_features import extract_mention_features
from wikilinker.text.pipelines import load_pipeline


def parse_and_extract(text, extract):
    return load_pipeline("en_core_web_sm").annotate_texts([text], ["syntax"], lambda _, doc: extract(doc))[0]


def test_mention_features_include_paths_modifiers_and_pronouns():
    text = "Seattle beat Portland yesterday. Senator Ann Lee, a lawyer, lives in Oslo. She writes books."
    team, person = parse_and_extract(text, lambda doc: extract_mention_features(doc, [[(0, 7)], [(41, 48)]]))
    assert "<nsubj beat" in team
    assert not any("yesterday" in feature for feature in team)
    assert {"premodifier senator", "apposition lawyer", "<nsubj >prep in >pobj oslo"} <= person
    assert {"<nsubj writes", "pronoun she"} <= person
