"""The Prefect tasks. Each wraps library functions, and adds retries, cache states, artifacts or events."""
