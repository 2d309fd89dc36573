"""Deciding what a build, a refresh or a training run does, from the sources and the current snapshot."""
