"""Matching the files of an inbox with those in the ledger, so that a renamed or replaced file keeps its history."""

import secrets
from collections import defaultdict
from collections.abc import Callable, Hashable
from functools import cached_property

from wikilinker.batch.ledger import FileState, Ledger, compute_key
from wikilinker.batch.listing import InboxDirectory, InboxFile


class FileTracker:
    """Assigns each of the listed `files` a state. A state from the ledger is assigned to at most one file."""

    def __init__(self, ledger: Ledger, inbox: InboxDirectory, files: list[InboxFile]) -> None:
        self._ledger = ledger
        self._inbox = inbox
        self._unmatched_states = {state.file_id: state for state in ledger.get_committed_files()}
        is_first_run = all(state.inbox_key != inbox.key for state in self._unmatched_states.values())

        self._states_by_name: dict[str, FileState] = {}
        new_states = {file.name: self._create_state(file) for file in files}
        for get_match_key in (self._get_exact_key, self._get_identity_key, self._get_path_key):
            self._match_states(new_states, get_match_key)
        for name, state in new_states.items():
            self._states_by_name[name] = state._replace(is_legacy=is_first_run and ledger.has_legacy_entries)
            # The flag must be stored even if this run defers the file or crashes before it reads it.
            if self._states_by_name[name].is_legacy:
                ledger.add_record(self._states_by_name[name])

    def get_state(self, file: InboxFile) -> FileState:
        return self._states_by_name[file.name]

    def start_file(self, file: InboxFile, content_key: int) -> FileState:
        """Record that `file` is being read, and return its state."""
        state = self.get_state(file)
        if not state.content_key and (original_state := self._take_state_by_content(file, content_key)):
            if state.is_legacy:  # It is in the ledger, where it must match no file again.
                self._ledger.add_record(FileState(state.file_id, state.inbox_key, 0, 0, is_missing=True))
            state = original_state
        started_state = self._create_state(file)._replace(
            file_id=state.file_id, content_key=content_key, is_legacy=state.is_legacy
        )
        self._ledger.add_record(started_state)
        return started_state

    def finish_file(self, file: InboxFile, started_state: FileState, settings_key: int) -> None:
        state = started_state._replace(signature=file.signature, settings_key=settings_key, is_legacy=False)
        self._ledger.add_record(state)

    def record_missing_files(self) -> None:
        """Record which files left the inbox, so that a later file with the same name or content counts as new."""
        for state in self._unmatched_states.values():
            if state.inbox_key == self._inbox.key and not state.is_missing:
                self._ledger.add_record(state._replace(signature=0, is_missing=True))

    def _create_state(self, file: InboxFile) -> FileState:
        return FileState(secrets.randbits(64), self._inbox.key, compute_key(file.name), file.identity)

    def _get_exact_key(self, state: FileState) -> Hashable | None:
        return None if state.is_missing else (state.inbox_key, state.name_key, state.identity)

    def _get_identity_key(self, state: FileState) -> Hashable | None:
        """A missing local file may return. An object's identity is its content, which a new object may repeat."""
        return state.identity if state.identity and (self._inbox.is_local or not state.is_missing) else None

    def _get_path_key(self, state: FileState) -> Hashable | None:
        return None if state.is_missing else (state.inbox_key, state.name_key)

    def _match_states(
        self, new_states: dict[str, FileState], get_match_key: Callable[[FileState], Hashable | None]
    ) -> None:
        """Remove each of `new_states` whose key equals that of an unmatched state, and assign that state instead."""
        if not new_states:
            return
        candidates = {get_match_key(state): state for state in self._unmatched_states.values()}
        candidates.pop(None, None)
        for name, new_state in list(new_states.items()):
            if state := candidates.pop(get_match_key(new_state), None):
                self._states_by_name[name] = self._unmatched_states.pop(state.file_id)
                del new_states[name]

    @cached_property
    def _unmatched_states_by_content(self) -> dict[int, list[FileState]]:
        states_by_content = defaultdict(list)
        for state in self._unmatched_states.values():
            if not state.is_missing:
                states_by_content[state.content_key].append(state)
        return states_by_content

    def _take_state_by_content(self, file: InboxFile, content_key: int) -> FileState | None:
        """Match a file of an inbox that was copied to another location, or an object whose ETag a rename changed."""
        candidates = self._unmatched_states_by_content.get(content_key, [])
        for state in candidates:
            is_same_inbox = state.inbox_key == self._inbox.key
            is_renamed_object = is_same_inbox and not self._inbox.is_local
            is_copied_with_inbox = not is_same_inbox and state.name_key == compute_key(file.name)
            if is_renamed_object or is_copied_with_inbox:
                candidates.remove(state)
                return self._unmatched_states.pop(state.file_id)
        return None
