"""The plan of a run, and how its stages are cached, sharded and resumed. It is independent of any scheduler."""
