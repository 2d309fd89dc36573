"""Any sequence of operations keeps a home usable, keeps its entities, and never restores rolled-back data."""

import tempfile
from pathlib import Path

from helpers import (
    build_home,
    copy_home,
    get_entity_titles,
    get_snapshot_id,
    get_titles,
    open_snapshot,
    refresh_home,
    write_entities,
)
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test
from stage_helpers import open_knowledge_base
from wikis import PAGES, Page, add_daily_dump, add_full_dump

from wikilinker import Linker, WikilinkerError, flows
from wikilinker.snapshots.home import Home
from wikilinker.snapshots.integrity import verify_snapshot
from wikilinker.snapshots.replication import sync_snapshot


class HomeMachine(RuleBasedStateMachine):
    """Each dump adds one article that no other dump contains, which shows whether that dump is applied."""

    def __init__(self, template_home, base_directory):
        super().__init__()
        self.directory = Path(tempfile.mkdtemp(dir=base_directory))
        self.site = self.directory / "site"
        add_full_dump(self.site, "20261201", PAGES)
        self.home = copy_home(template_home, self.directory / "home", self.site)
        self.day = 1
        self.expected_entities = set()
        self.rolled_back_titles = set()
        self.add_dump_and_refresh(is_full=False)  # Every sequence can begin with a rollback.

    def get_added_titles(self):
        kb = open_knowledge_base(open_snapshot(self.home))
        return {title for day in range(self.day + 1) if kb.find_concept(title := f"Day {day}") is not None}

    @rule(is_full=st.booleans())
    def add_dump_and_refresh(self, is_full):
        self.day += 1
        page = Page(100 + self.day, f"Day {self.day}", "Near [[Oslo]].", 100 + self.day, f"2026-12-{self.day:02}")
        add_dump, pages = (add_full_dump, [*PAGES, page]) if is_full else (add_daily_dump, [page])
        add_dump(self.site, f"202612{self.day:02}", pages)
        refresh_home(self.home)
        assert page.title in self.get_added_titles()

    @rule()
    def run_build(self):
        try:
            build_home(self.home)
        except WikilinkerError as error:
            assert "was rolled back" in str(error)

    @rule()
    def run_training(self):
        flows.train(str(self.home))

    @precondition(lambda self: len(Home(self.home).list_snapshot_ids()) > 1)
    @rule(data=st.data())
    def roll_back(self, data):
        other_ids = sorted(set(Home(self.home).list_snapshot_ids()) - {get_snapshot_id(self.home)})
        target_id = other_ids[data.draw(st.integers(0, len(other_ids) - 1))]
        titles = self.get_added_titles()
        flows.rollback(str(self.home), target_id)
        flows.resume(str(self.home))
        # The user asks for the target's data, even if it was rolled back before.
        self.rolled_back_titles = (self.rolled_back_titles | titles) - self.get_added_titles()

    @rule()
    def sync_replica(self):
        replica = self.directory / "replica"
        sync_snapshot(str(self.home), str(replica))
        verify_snapshot(open_snapshot(replica))
        assert get_snapshot_id(replica) == get_snapshot_id(self.home)

    @rule(is_deleted_afterwards=st.booleans())
    def add_entity(self, is_deleted_afterwards):
        self.expected_entities.add(f"Acme {len(self.expected_entities)}")
        path = self.directory / "entities.csv"
        refresh_home(self.home, entities=write_entities(path, *sorted(self.expected_entities)))
        if is_deleted_afterwards:
            path.unlink()

    @invariant()
    def check_home(self):
        verify_snapshot(open_snapshot(self.home))
        assert get_titles(Linker.open(self.home).link("Oslo", [(0, 4)])) == ["Oslo"]
        assert get_entity_titles(self.home) == self.expected_entities
        assert not self.get_added_titles() & self.rolled_back_titles


def test_operation_sequences_keep_invariants(template_home, tmp_path):
    run_state_machine_as_test(
        lambda: HomeMachine(template_home, tmp_path),
        settings=settings(max_examples=4, stateful_step_count=8, phases=[Phase.generate]),
    )
