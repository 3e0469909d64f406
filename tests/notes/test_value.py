import pytest

from contextui.actions.status import status
from contextui.core import deletion, notes, purges, undo, usage
from contextui.errors import BadInput
from contextui.recall import briefing, statistics
from contextui.store import replay
from tests.support import save


def worth(space, note):
    return usage.note_values(space, [note.uid])[note.uid]


def read(space, note, times=1):
    for _ in range(times):
        usage.record_read(space, [note.uid])


def test_the_tier_follows_the_last_read_or_save(space, clock):
    note = save(space, "Use UTC", key="time")
    for wait, tier in [("59m", "active"), ("2m", "recent"), ("1d", "archived"), ("29d", "dormant")]:
        clock.advance(wait)
        assert worth(space, note).tier == tier
        assert status(space).notes.by_tier == dict.fromkeys(usage.TIERS, 0) | {tier: 1}
    read(space, note)
    clock.advance("2h")
    assert usage.tier_counts(space) == {"active": 0, "recent": 1, "archived": 0, "dormant": 0}
    save(space, "Use UTC always", key="time")
    assert (worth(space, note).tier, usage.tier_counts(space)["active"]) == ("active", 1)


def test_the_score_has_three_parts_and_names_them(space, clock):
    note = save(space, "Use UTC")
    assert (worth(space, note).value, worth(space, note).value_reasons) == (30, ["saved just now"])
    read(space, note, 5)
    for body in ("Convert logs", "Convert reports"):
        save(space, body, caused_by=note.id)
    clock.advance("7d")
    assert worth(space, note).summary == "archived · value 50: 2 notes depend on it, read 5 times, last used 7d ago"


def test_the_count_of_dependents_follows_every_change(space):
    first, second = save(space, "First"), save(space, "Second")

    def counts():
        return [worth(space, note).dependent_count for note in (first, second)]

    effect = save(space, "Effect", key="effect", caused_by=first.id)
    save(space, "Effect", key="effect", caused_by=second.id)
    assert counts() == [0, 1]
    undo.undo(space)
    assert counts() == [1, 0]
    deletion.delete(space, [effect.id])
    assert counts() == [0, 0]
    undo.undo(space)
    replay.rebuild(space.store)
    assert counts() == [1, 0]
    purges.purge(space, effect.id)
    assert counts() == [0, 0]


def test_much_used_old_notes_get_into_the_briefing_ahead_of_newer_ones(space, clock):
    often, base, replaced = save(space, "Deploy"), save(space, "One database", kind="decision"), save(space, "Old")
    unused = save(space, "Unused")
    read(space, often, 8)
    read(space, replaced, 20)
    save(space, "New", supersedes=[replaced.id])
    for number in range(3):
        save(space, f"Effect {number}", caused_by=base.id)
    clock.advance("90d")
    rows = ({"body": f"Filler {n} " * 8, "kind": ("note", "decision", "fact")[n % 3]} for n in range(300))
    notes.write_drafts(space, [notes.draft(space, row) for row in rows])
    lines = {line.id: line for line in briefing.compose(space, budget=600).lines}
    assert lines[often.id].section == "Often needed" and "read 8 times" in lines[often.id].reason
    assert lines[base.id].section == "Decisions" and "3 notes depend on it" in lines[base.id].reason
    assert not {unused.id, replaced.id} & lines.keys()


def test_statistics_are_exact(space, clock):
    old = save(space, "Old", kind="fact")
    save(space, "Lapses", kind="scratch")
    clock.advance("2d")
    newer = [save(space, f"Note {number}") for number in range(3)]
    read(space, old, 2)
    found = statistics.gather(space, days=4, top=2)
    assert (found.note_count, found.by_kind, found.by_tier["active"]) == (4, {"note": 3, "fact": 1}, 4)
    assert found.actions_by_day == {"2026-03-09": 0, "2026-03-10": 2, "2026-03-11": 0, "2026-03-12": 3}
    assert [(note.id, note.value) for note in found.most_valuable] == [(old.id, 40), (newer[-1].id, 30)]
    with pytest.raises(BadInput, match="1 to 366 days"):
        statistics.gather(space, days=0)
