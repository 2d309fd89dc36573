from wikilinker.linking.leave_one_out import LeaveOneOutStatistics


def test_counts_exclude_links_of_article(artifacts):
    kb = artifacts.kb
    target_ids = kb.lookup_titles(["Paris, Texas", "Dallas"])
    statistics = LeaveOneOutStatistics(kb, kb.find_concept("Texas"), ["Paris", "Dallas"], target_ids)
    assert statistics.count_inlinks(target_ids).tolist() == [0, 1]
    assert statistics.count_links(target_ids[:1]).tolist() == [0]


def test_article_and_concepts_that_only_it_links_do_not_exist(artifacts):
    kb = artifacts.kb
    concept_ids = kb.lookup_titles(["AT&T", "Dallas", "Texas"])
    company_id, dallas_id, _ = concept_ids
    assert LeaveOneOutStatistics(kb).contains_concepts(concept_ids).all()
    statistics = LeaveOneOutStatistics(kb, dallas_id, ["AT&T"], [company_id])
    assert statistics.contains_concepts(concept_ids).tolist() == [False, False, True]
