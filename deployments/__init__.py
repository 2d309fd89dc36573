"""The deployments, which `schedule` and `deploy` share, and the local Prefect server."""
