"""Helpers that build and open single artefacts through the library, without Prefect."""

from wikis import write_dump

from wikilinker.config import BuildConfig
from wikilinker.documents.concept_documents import ConceptDocuments
from wikilinker.extraction.pages import Pages, build_pages
from wikilinker.index.lucene_searcher import LuceneSearcher
from wikilinker.index.search_index import SearchIndex
from wikilinker.kb.builder import build_link_statistics
from wikilinker.kb.knowledge_base import KnowledgeBase
from wikilinker.kb.statistics import LinkStatistics
from wikilinker.pipeline.plan import BuildPlan
from wikilinker.pipeline.stage_cache import StageRunner
from wikilinker.pipeline.stage_context import SerialExecutor
from wikilinker.sources.dump_catalog import describe_local_dump


def run_stage(directory, output_type, build, *arguments):
    """Return the output of `build(context, *arguments)`, in the home `directory`."""
    runner = StageRunner(BuildPlan(home_path=directory, config=BuildConfig()), SerialExecutor())
    return runner.run_cached_stage(output_type, build.__name__, lambda context: build(context, *arguments))


def build_documents(directory, pages):
    """Return the concept documents of a wiki with `pages`, in which link targets without a page are concepts."""
    dump = describe_local_dump([str(write_dump(directory / "dump.xml", pages))])
    extracted_pages = run_stage(directory, Pages, build_pages, [dump], directory)
    statistics = run_stage(directory, LinkStatistics, build_link_statistics, extracted_pages, True)
    return ConceptDocuments(extracted_pages, statistics, statistics.read_concept_ids(), directory)


def open_knowledge_base(snapshot):
    return KnowledgeBase(LinkStatistics.from_directories(snapshot.directories))


def open_searcher(snapshot):
    return LuceneSearcher(SearchIndex.from_directories(snapshot.directories), "en")


def search_titles(searcher, kb, field, term, limit):
    concept_ids, _ = searcher.search(searcher.build_or_query(field, [term]), limit)
    return kb.get_titles(concept_ids)
