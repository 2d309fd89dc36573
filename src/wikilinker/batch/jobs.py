"""Linking batches of documents, in this process or in worker processes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from wikilinker.config import LinkOptions, Method
from wikilinker.linking.linker import Linker
from wikilinker.linking.schema import Document, Failure, InputItem, OutputItem
from wikilinker.utils.batching import batch_by_size
from wikilinker.utils.processes import create_process_pool

# Costs are measured in characters of text.
DOCUMENT_OVERHEAD_COST = 300
BATCH_COST_LIMIT = 200_000
_PENDING_BATCHES_PER_WORKER = 4

_open_cached_linker = lru_cache(maxsize=1)(Linker.open)


class RenderedResult(NamedTuple):
    output: Any
    is_failure: bool


@dataclass(frozen=True)
class LinkJob:
    """The picklable arguments with which any process links identically. `render` runs in the process that links."""

    home_path: str
    snapshot_id: str
    method: Method
    options: LinkOptions
    render: Callable[[InputItem, OutputItem], Any]
    spacy_model: str | None = None

    def link_batch(self, items: list[InputItem]) -> list[RenderedResult]:
        if not items:
            return []
        linker = _open_cached_linker(self.home_path, self.snapshot_id, self.method, self.spacy_model)
        results = link_items(linker, items, self.options)
        return [
            RenderedResult(self.render(item, result), isinstance(result, Failure))
            for item, result in zip(items, results, strict=True)
        ]

    def stream_results(
        self, items: Iterable[InputItem], worker_count: int, has_more_input: Callable[[], bool]
    ) -> Iterator[RenderedResult]:
        """Yield the results of `items` in order, reading a bounded number of items ahead.

        With one worker, a batch also ends when `has_more_input` is false, so no result waits for a blocking read.
        """
        if worker_count == 1:
            return self._stream_in_process(items, has_more_input)
        return self._stream_from_workers(items, worker_count)

    def _stream_in_process(
        self, items: Iterable[InputItem], has_more_input: Callable[[], bool]
    ) -> Iterator[RenderedResult]:
        def get_effective_cost(item: InputItem) -> int:
            return estimate_cost(item) if has_more_input() else BATCH_COST_LIMIT + 1

        for batch in batch_by_size(items, BATCH_COST_LIMIT, get_effective_cost):
            yield from self.link_batch(batch)

    def _stream_from_workers(self, items: Iterable[InputItem], worker_count: int) -> Iterator[RenderedResult]:
        batches = batch_by_size(items, BATCH_COST_LIMIT, estimate_cost)
        # `map` submits one batch more than `buffersize` before it waits for a result.
        buffer_size = _PENDING_BATCHES_PER_WORKER * worker_count - 1
        with create_process_pool(worker_count) as pool:
            for results in pool.map(self.link_batch, batches, buffersize=buffer_size):
                yield from results


def link_items(linker: Linker, items: Sequence[InputItem], options: LinkOptions) -> list[OutputItem]:
    """Return the result of each of `items`. A Failure is its own result."""
    documents = [item for item in items if isinstance(item, Document)]
    results = iter(linker.link_documents(documents, options))
    return [next(results) if isinstance(item, Document) else item for item in items]


def estimate_cost(item: InputItem | None) -> int:
    """Return the cost of linking `item`, in characters."""
    text_length = len(item.text) if isinstance(item, Document) else 0
    return DOCUMENT_OVERHEAD_COST + text_length
