"""Claims and releases as undo steps. Claims are not journaled, so what each step did is kept beside its operation."""

import json
from typing import NamedTuple

from contextui.store import meta_keys
from contextui.store.database import Store
from contextui.store.journal import Transaction

STEP_VERBS = ("claim", "release")
KEY = meta_keys.CLAIM_STEP


class Step(NamedTuple):
    subject: str
    text: str | None
    before: int | None
    after: int | None
    """The lifetime of the caller's claim; None where they held none."""


def steps(store: Store, operation: str) -> list[Step]:
    return [Step(*step) for step in json.loads(store.get_meta(KEY + operation) or "[]")]


def add_step(action: Transaction, step: Step) -> None:
    action.make_undo_step()
    action.store.set_meta(KEY + action.uid, json.dumps([*steps(action.store, action.uid), step]))


def forget_last_step(store: Store, project: str, instance: str) -> None:
    """The caller's last action was a claim that the remote refused, so there is nothing to undo."""
    query = "SELECT uid FROM operation WHERE project = ? AND instance = ? AND verb = 'claim' ORDER BY n DESC LIMIT 1"
    store.set_meta(f"{KEY}{store.value(query, [project, instance])}", None)
