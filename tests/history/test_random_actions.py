"""What must hold after any sequence of actions by two actors on two branches."""

import tempfile
from contextlib import suppress
from pathlib import Path
from random import Random

from hypothesis import Phase, example, given, settings, strategies

from contextui.actions.notes import save
from contextui.core import (
    branches,
    checkpoint_restore,
    checkpoint_split,
    checkpoints,
    claims,
    deletion,
    edits,
    history,
    integrity,
    issues,
    notes,
    plans,
    projects,
    sessions,
    threads,
    undo,
)
from contextui.core.workspace import Workspace
from contextui.errors import BadInput, Conflict, NotFound
from contextui.store import records, replay
from contextui.store.database import Store
from tests.support import FakeClock, found, git

WORDS = ("apple", "pear", "plum", "库存")


class Player:
    """Makes up the arguments of actions, from so few words that they often collide."""

    def __init__(self, space, random):
        self.space, self.random = space, random

    def any(self, *choices):
        return self.random.choice(choices)

    def word(self):
        return self.any(*WORDS)

    def text(self):
        return f"{self.word()} {self.word()}"

    def one(self, *sorts, deleted=False):
        rows = self.space.store.run("SELECT handle, record, deleted_at FROM record WHERE gone IS NULL ORDER BY n")
        return self.any(*[id for id, sort, gone in rows if sort in sorts and bool(gone) == deleted] or ["nothing"])

    def maybe(self, *sorts):
        return self.any([], [self.one(*sorts)])

    def note_options(self):
        scopes = ["session", "project", None] if self.space.session() else ["project", None]
        kind = self.any(None, "decision", "progress", "scratch")
        return {"key": self.any(None, *WORDS), "kind": kind, "tags": [self.word()], "scope": self.any(*scopes)}


ALL = ("note", "thread", "plan", "issue", "checkpoint")
ACTIONS = {
    "save": lambda s, p: notes.save(s, p.text(), **p.note_options()),
    "save, superseding": lambda s, p: notes.save(s, p.text(), supersedes=[p.one("note")], caused_by=p.one("note")),
    "save, settling": lambda s, p: save(s, p.text(), opens=[p.word()], completes=p.maybe("issue")),
    "supersede": lambda s, p: notes.supersede(s, p.one("note"), p.any(None, p.one("note"))),
    "rekey": lambda s, p: edits.edit(s, p.one("note"), {"key": p.any("", *WORDS), "pinned": p.any(True, False)}),
    "append": lambda s, p: edits.edit(s, p.one("note", "issue", "plan", "thread"), append=p.word()),
    "retitle": lambda s, p: edits.edit(s, p.one("issue", "thread", "plan"), {"title": p.text()}),
    "tag": lambda s, p: edits.tag(s, [p.one(*ALL), p.one("note")], add=[p.word()], remove=[p.word()]),
    "revert": lambda s, p: edits.revert(s, id := p.one("note"), p.any(*history.revisions(s, id)).operation.uid),
    "delete": lambda s, p: deletion.delete(s, [p.one(*ALL), p.one("note", "issue")]),
    "undelete": lambda s, p: deletion.undelete(s, [p.one(*ALL, deleted=True)]),
    "wait and prune": lambda s, _: s.store.clock.advance("2d") or deletion.prune(s),
    "open thread": lambda s, p: threads.open_thread(s, p.word(), watch=p.any(True, False)),
    "end thread": lambda s, p: p.any(threads.close, threads.archive, threads.restore)(s, [p.one("thread")]),
    "plan": lambda s, p: plans.create_plan(s, p.text(), f"- {p.word()}\n  - {p.word()}\n- [x] {p.word()}"),
    "issue": lambda s, p: issues.create_issue(s, p.text(), parent=p.one("issue", "plan"), blocked_by=p.maybe("issue")),
    "status": lambda s, p: issues.set_status(s, [p.one("issue")], p.any("open", "closed", "deferred")),
    "link": lambda s, p: issues.link(s, p.one("issue"), p.any("blocked_by", "related"), [p.one("issue")]),
    "duplicate": lambda s, p: issues.mark_duplicate(s, p.one("issue"), p.one("issue")),
    "clone": lambda s, p: issues.clone(s, p.one("issue")),
    "move": lambda s, p: issues.move(s, p.one("issue"), parent=p.any(None, p.one("issue", "plan"))),
    "nudge": lambda s, p: issues.nudge(s, p.one("issue"), p.any("up", "down", "in", "out")),
    "claim": lambda s, _: issues.claim_next(s),
    "start session": lambda s, p: sessions.start(s, p.word(), new=p.any(True, False)),
    "change session": lambda s, p: p.any(sessions.switch, sessions.end, sessions.delete)(s, p.one("session")),
    "project": lambda s, p: projects.update(s, description=p.text()),
    "checkpoint": lambda s, p: checkpoints.create_checkpoint(s, p.word(), tags=p.any([], [p.word()])),
    "amend checkpoint": lambda s, p: p.any(checkpoints.add, checkpoints.remove)(
        s, p.one("checkpoint"), [p.one("note")]
    ),
    "split": lambda s, p: checkpoint_split.split(
        s, p.one("checkpoint"), [checkpoint_split.Part(p.word(), f"-tag:{p.word()}")]
    ),
    "restore": lambda s, p: checkpoint_restore.restore(
        s, p.one("checkpoint"), exact=p.any(True, False), force=p.any(True, False)
    ),
    "branch": lambda s, p: (p.any(branches.merge, branches.abandon) if branches.current(s) else branches.start)(
        s, branches.current(s).id if branches.current(s) else p.text()
    ),
    "undo": lambda s, _: undo.undo(s),
    "redo": lambda s, _: undo.redo(s),
    "undo any": lambda s, p: undo.undo(s, p.any(*history.log(s, 6)).uid),
}
UNDONE_OUT_OF_ORDER = ["append", "save", "save, settling", "supersede", "supersede", "revert", "delete", "supersede"]
UNDONE_OUT_OF_ORDER += ["save", "undo any"]
OPENING = ("save", "save", "save", "plan", "open thread", "checkpoint")


def everything(store):
    """Each record that was ever made and not unmade."""
    return records.where(store, "uid", *store.column("SELECT uid FROM record WHERE gone IS NULL"))


def tables(space):
    rows = [space.store.run(f"SELECT * FROM {table}") for table in ("record", "link")]
    searched = {word: sorted(found(space, word, limit=None)) for word in WORDS}
    return rows, searched, {word: notes.listing(space, word[:3]).uids for word in WORDS}


def frozen_contents(space):
    """What each checkpoint shows, by the version of the checkpoint itself."""
    return {
        (item.uid, item.version): (
            (item.summary, item.decisions, item.remaining, item.remarks, item.note_count),
            [(n.id, n.body, n.key, n.kind, n.tags, n.pinned) for n in checkpoints.held_notes(space, item.uid)],
        )
        for item in checkpoints.listing(space)
    }


def check_rules(store):
    states = {state.uid: state for state in everything(store) if state.live}
    integrity.check(store, *states.values())
    for state in states.values():
        if state.record != "checkpoint":
            assert {state.get(pointer) for pointer in ("parent", "plan", "superseded_by")} <= {None, *states}
        if state.record == "issue" and state.get("parent"):
            assert state.get("plan") == states[state.get("parent")].get("plan")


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
        space, agent = Workspace(store, repo), Workspace(store, tmp_path / "feature", actor="agent")
        for name in OPENING:
            ACTIONS[name](space, Player(space, random))
        first_state = {state.uid: state.fields for state in everything(store)}
        first_length = history.log_length(space)

        frozen = frozen_contents(space)
        for name in names:
            actor = random.choice([space, space, agent])
            with suppress(BadInput, Conflict, NotFound):
                ACTIONS[name](actor, Player(actor, random))
                succeeded.add(name)
            check_rules(store)
            for version, contents in frozen_contents(space).items():
                assert frozen.setdefault(version, contents) == contents

        before = tables(space)
        replay.rebuild(store)
        assert tables(space) == before

        for claim in claims.listing(space):
            claims.release(space, claim.issue, force=True)
        for operation in history.log(space)[:-first_length]:
            undo.undo(space, operation.uid)
        assert {state.uid: state.fields for state in everything(store)} == first_state
        store.close()

    check()
    assert succeeded == set(ACTIONS)
