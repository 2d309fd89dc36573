"""Linking many documents: files, worker processes, inboxes and outboxes."""
