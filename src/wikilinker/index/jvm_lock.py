"""A lock that admits one thread at a time to the JVM.

pyjnius stores a method's receiver in a descriptor that all instances share, so concurrent calls could swap receivers.
"""

import threading
from collections.abc import Callable
from functools import wraps

_lock = threading.RLock()


def with_jvm_lock[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    @wraps(function)
    def wrapper(*arguments: P.args, **keywords: P.kwargs) -> T:
        with _lock:
            return function(*arguments, **keywords)

    return wrapper
