"""Batches of bounded size."""

from collections.abc import Callable, Iterable, Iterator


def batch_by_size[T](items: Iterable[T], size_limit: int, get_size: Callable[[T], int]) -> Iterator[list[T]]:
    """Yield consecutive batches. Each ends with the item that raises its total size above `size_limit`."""
    batch: list[T] = []
    total_size = 0
    for item in items:
        batch.append(item)
        total_size += get_size(item)
        if total_size > size_limit:
            yield batch
            batch = []
            total_size = 0
    if batch:
        yield batch
