from hypothesis import given, settings
from hypothesis import strategies as st

from wikilinker.text.normalization import normalize_tokens
from wikilinker.text.tokenizer import hash_phrases, tokenize_texts

TEXTS = st.lists(st.text("aAéÉe\u0301ßİ北京 ,.'\n😀7ς", max_size=12), min_size=10, max_size=20)


@settings(max_examples=200)
@given(TEXTS)
def test_compiled_tokenizer_matches_python_normalization(texts):
    tokens = tokenize_texts(texts)
    for text_id, text in enumerate(texts):
        rows = range(tokens.offsets[text_id], tokens.offsets[text_id + 1])
        token_texts = [text[tokens.starts[row] : tokens.ends[row]] for row in rows]
        assert list(map(normalize_tokens, token_texts)) == [[token] for token in normalize_tokens(text)]
    normalized_texts = [" ".join(normalize_tokens(text)) for text in texts]
    assert hash_phrases(texts).tolist() == hash_phrases(normalized_texts).tolist()
