"""Invariants that hold after any sequence of actions by two actors on two branches."""

import tempfile
from contextlib import suppress
from pathlib import Path
from random import Random

from hypothesis import Phase, example, given, settings, strategies

from contextui import BadInput, Conflict, NotFound
from contextui.actions import branches, checkpoints, history, issues, notes, projects, sessions, threads
from contextui.core import constraints
from contextui.store import records, replay
from contextui.store.database import Store
from tests.support import FakeClock, Memory, found, git

WORDS = ("apple", "pear", "plum", "库存")


class Player:
    """Makes up the arguments of actions, from so few words that they often collide."""

    def __init__(self, memory, random):
        self.memory, self.random = memory, random

    def any(self, *choices):
        return self.random.choice(choices)

    def word(self):
        return self.any(*WORDS)

    def text(self):
        return f"{self.word()} {self.word()}"

    def one(self, *record_types, deleted=False):
        rows = self.memory.store.run("SELECT handle, record, deleted_at FROM record WHERE gone IS NULL ORDER BY n")
        return self.any(
            *[id for id, record_type, gone in rows if record_type in record_types and bool(gone) == deleted]
            or ["nothing"]
        )

    def maybe(self, *record_types):
        return self.any([], [self.one(*record_types)])

    def note_options(self):
        scopes = ["session", "project", None] if self.memory.space.session() else ["project", None]
        kind = self.any(None, "decision", "progress", "scratch")
        return {"key": self.any(None, *WORDS), "kind": kind, "tags": [self.word()], "scope": self.any(*scopes)}


ALL = ("note", "thread", "plan", "issue", "checkpoint")


def start_or_end_branch(memory, player):
    if current := branches.current(memory.space):
        return player.any(memory.merge_branch, memory.abandon_branch)(current.id)
    return memory.start_branch(player.text())


ACTIONS = {
    "save": lambda s, p: s.save(p.text(), **p.note_options()),
    "save, superseding": lambda s, p: s.save(p.text(), supersedes=[p.one("note")], caused_by=p.one("note")),
    "save, settling": lambda s, p: s.save(p.text(), opens=[p.word()], completes=p.maybe("issue")),
    "supersede": lambda s, p: s.supersede(p.one("note"), p.any(None, p.one("note"))),
    "rekey": lambda s, p: s.edit(p.one("note"), key=p.any("", *WORDS), pinned=p.any(True, False)),
    "append": lambda s, p: s.edit(p.one("note", "issue", "plan", "thread"), append=p.word()),
    "retitle": lambda s, p: s.edit(p.one("issue", "thread", "plan"), title=p.text()),
    "tag": lambda s, p: s.tag([p.one(*ALL), p.one("note")], add=[p.word()], remove=[p.word()]),
    "revert": lambda s, p: history.revert(s.space, id := p.one("note"), p.any(*s.history(id)).operation.uid),
    "delete": lambda s, p: s.delete([p.one(*ALL), p.one("note", "issue")]),
    "undelete": lambda s, p: s.undelete(p.one(*ALL, deleted=True)),
    "wait and prune": lambda s, _: s.store.clock.advance("2d") or s.prune(),
    "open thread": lambda s, p: s.open_thread(p.word(), watch=p.any(True, False)),
    "end thread": lambda s, p: p.any(threads.close, threads.archive, threads.restore)(s.space, [p.one("thread")]),
    "plan": lambda s, p: s.create_plan(p.text(), f"- {p.word()}\n  - {p.word()}\n- [x] {p.word()}"),
    "issue": lambda s, p: s.create_issue(p.text(), parent=p.one("issue", "plan"), blocked_by=p.maybe("issue")),
    "status": lambda s, p: issues.set_status(s.space, [p.one("issue")], p.any("open", "closed", "deferred")),
    "link": lambda s, p: s.link(p.one("issue"), **{p.any("blocked_by", "related"): p.one("issue")}),
    "duplicate": lambda s, p: issues.mark_duplicate(s.space, p.one("issue"), p.one("issue")),
    "clone": lambda s, p: issues.clone(s.space, p.one("issue")),
    "move": lambda s, p: issues.move(s.space, p.one("issue"), parent=p.any(None, p.one("issue", "plan"))),
    "nudge": lambda s, p: issues.nudge(s.space, p.one("issue"), p.any("up", "down", "in", "out")),
    "claim": lambda s, _: s.claim_next(),
    "start session": lambda s, p: s.start_session(p.word(), new=p.any(True, False)),
    "change session": lambda s, p: p.any(sessions.switch, sessions.end, sessions.delete)(s.space, p.one("session")),
    "project": lambda s, p: projects.update(s.space, description=p.text()),
    "checkpoint": lambda s, p: checkpoints.create_checkpoint(s.space, p.word(), tags=p.any([], [p.word()])),
    "amend checkpoint": lambda s, p: p.any(checkpoints.add, checkpoints.remove)(
        s.space, p.one("checkpoint"), [p.one("note")]
    ),
    "split": lambda s, p: s.split(p.one("checkpoint"), {p.word(): f"-tag:{p.word()}"}),
    "restore": lambda s, p: s.restore(p.one("checkpoint"), exact=p.any(True, False), force=p.any(True, False)),
    "branch": start_or_end_branch,
    "undo": lambda s, _: s.undo(),
    "redo": lambda s, _: s.redo(),
    "undo any": lambda s, p: s.undo(p.any(*s.log(limit=6)).uid),
}
UNDONE_OUT_OF_ORDER = ["append", "save", "save, settling", "supersede", "supersede", "revert", "delete", "supersede"]
UNDONE_OUT_OF_ORDER += ["save", "undo any"]
OPENING = ("save", "save", "save", "plan", "open thread", "checkpoint")


def everything(store):
    """Return every record whose creation has not been undone."""
    return records.where(store, "uid", *store.column("SELECT uid FROM record WHERE gone IS NULL"))


def tables(memory):
    rows = [memory.store.run(f"SELECT * FROM {table}") for table in ("record", "link")]
    searched = {word: sorted(found(memory, word, limit=None)) for word in WORDS}
    return rows, searched, {word: notes.listing(memory.space, word[:3]).uids for word in WORDS}


def frozen_contents(memory):
    """Return the notes that each version of each checkpoint shows."""
    return {
        (item.uid, item.version): (
            (item.summary, item.decisions, item.remaining, item.remarks, item.note_count),
            [(n.id, n.body, n.key, n.kind, n.tags, n.pinned) for n in checkpoints.held_notes(memory.space, item.uid)],
        )
        for item in memory.checkpoints(all=True)
    }


def check_rules(store):
    states = {state.uid: state for state in everything(store) if state.live}
    constraints.check(store, *states.values())
    for state in states.values():
        if state.record != "checkpoint":
            assert {state.fields.get(pointer) for pointer in ("parent", "plan", "superseded_by")} <= {None, *states}
        if state.record == "issue" and state.parent:
            assert state.plan == states[state.parent].plan


def test_undoing_all_restores_the_first_state_replay_rebuilds_and_checkpoints_stay(repo, tmp_path):
    git(repo, "worktree", "add", tmp_path / "feature")
    succeeded = set()

    @settings(max_examples=18, phases=[Phase.explicit, Phase.generate])  # Shrinking these takes minutes.
    @example(661, [*UNDONE_OUT_OF_ORDER, *["save"] * 20])
    @example(1, [*ACTIONS, *ACTIONS, *["save", "undo", "redo"] * 3])
    @given(
        strategies.integers(0, 2**32),
        strategies.lists(strategies.sampled_from(list(ACTIONS)), min_size=30, max_size=45),
    )
    def check(seed, names):
        random = Random(seed)
        store = Store(Path(tempfile.mkdtemp(dir=tmp_path)), clock=FakeClock(), random=Random(seed))
        store.run("PRAGMA synchronous = OFF")
        memory, agent = Memory(store, repo), Memory(store, tmp_path / "feature", actor="agent")
        for name in OPENING:
            ACTIONS[name](memory, Player(memory, random))
        first_state = {state.uid: state.fields for state in everything(store)}
        first_length = len(memory.log())

        frozen = frozen_contents(memory)
        for name in names:
            actor = random.choice([memory, memory, agent])
            with suppress(BadInput, Conflict, NotFound):
                ACTIONS[name](actor, Player(actor, random))
                succeeded.add(name)
            check_rules(store)
            for version, contents in frozen_contents(memory).items():
                assert frozen.setdefault(version, contents) == contents

        before = tables(memory)
        replay.rebuild(store)
        assert tables(memory) == before

        for claim in memory.claims():
            memory.release(claim.issue, force=True)
        for operation in memory.log()[:-first_length]:
            memory.undo(operation.uid)
        assert {state.uid: state.fields for state in everything(store)} == first_state
        store.close()

    check()
    assert succeeded == set(ACTIONS)
