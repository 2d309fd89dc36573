from wikilinker.linking.surface_forms import MentionSpan
from wikilinker.linking.windows import split_into_windows


def test_short_name_expands_to_person_mention():
    spans = [MentionSpan(0, 7, "person"), MentionSpan(9, 17, "location"), MentionSpan(19, 23)]
    (window,) = split_into_windows("Al Gore, Gore Bay, Gore", spans)
    assert [form.expanded_text for form in window.surface_forms] == ["Al Gore", "Gore Bay", "Al Gore"]
