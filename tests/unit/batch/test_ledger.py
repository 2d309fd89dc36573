"""The ledger and the change detector, against a model that keeps plain lists."""

from hypothesis import given, settings
from hypothesis import strategies as st

from wikilinker.batch.changes import ChangeDetector, Fingerprint, LinkSettings
from wikilinker.batch.ledger import FileState, Ledger, compute_key, encode_ledger_entry

DOCUMENTS = st.tuples(st.integers(1, 3), st.sampled_from("ABC"))
STEPS = st.fixed_dictionaries(
    {
        "file_id": st.integers(1, 3),
        "is_append": st.booleans(),
        "documents": st.lists(DOCUMENTS, max_size=5),
        "crash_index": st.integers(0, 8),
        "is_compacted": st.booleans(),
    }
)


def read_file(entries, file_id, documents, crash_index=None, link_settings=None):
    """Commit one entry per record to `entries` until `crash_index`, and return the emitted documents."""
    ledger = Ledger(list(entries))
    fingerprints = [Fingerprint(compute_key(document[0]), compute_key(document)) for document in documents]
    link_settings = link_settings or LinkSettings("snapshot", 1, relink=False)
    detector = ChangeDetector(ledger, FileState(file_id, 1, file_id, file_id), fingerprints, link_settings)
    emitted_documents = []
    for index, is_emitted in enumerate(detector.select_records()):
        if index == crash_index:
            return emitted_documents
        entries.append(encode_ledger_entry(ledger.take_pending_records()))
        if is_emitted:
            emitted_documents.append(documents[index])
    entries.append(encode_ledger_entry(ledger.take_pending_records()))
    return emitted_documents


@settings(max_examples=60)
@given(st.lists(STEPS, min_size=3, max_size=10))
def test_appends_and_rewrites_emit_each_change_once(steps):
    entries, files, newest_texts = [], {}, {}
    for step in steps:
        old_documents = files.get(step["file_id"], [])
        if step["is_append"]:
            new_documents = step["documents"]
            documents = old_documents + new_documents
        else:  # One version per id, which is new unless it is the id's last one in the old content
            documents = list(dict(step["documents"]).items())
            new_documents = [document for document in documents if document not in dict(old_documents).items()]
        files[step["file_id"]] = documents
        expected = []
        for document_id, text in new_documents:
            if newest_texts.get(document_id) != text:
                newest_texts[document_id] = text
                expected.append((document_id, text))

        emitted = read_file(entries, step["file_id"], documents, step["crash_index"])
        if step["is_compacted"]:
            entries = [Ledger(entries).encode_compacted()]
        assert emitted + read_file(entries, step["file_id"], documents) == expected

    for file_id, documents in files.items():
        assert read_file(entries, file_id, documents) == []
    relink = LinkSettings("snapshot", 2, relink=True)
    relinked = [document for file in files.items() for document in read_file(entries, *file, link_settings=relink)]
    last_versions = {document for documents in files.values() for document in dict(documents).items()}
    assert sorted(relinked) == sorted(newest_texts.items() & last_versions)


@settings(max_examples=60)
@given(st.lists(DOCUMENTS, max_size=6), st.lists(DOCUMENTS, max_size=6), st.integers(0, 6))
def test_crash_does_not_change_rows_of_edited_file(old_documents, documents, crash_index):
    entries = []
    old_rows = read_file(entries, 1, old_documents)
    expected = read_file(list(entries), 1, documents)
    assert read_file(entries, 1, documents, crash_index) + read_file(entries, 1, documents) == expected
    assert dict(documents).items() <= dict(old_rows + expected).items()
