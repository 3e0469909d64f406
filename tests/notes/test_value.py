import pytest

from contextui import BadInput
from contextui.actions import briefing
from contextui.store import replay
from tests.support import purge, save_all


def read(memory, note, times=1):
    for _ in range(times):
        memory.show(note)


def test_the_tier_follows_the_last_read_or_save(memory, clock):
    note = memory.save("Use UTC", key="time")
    for wait, tier in [("59m", "active"), ("2m", "recent"), ("1d", "archived"), ("29d", "dormant")]:
        clock.advance(wait)
        assert memory.value(note).tier == tier
        assert memory.status().notes.by_tier == dict.fromkeys(("active", "recent", "archived", "dormant"), 0) | {
            tier: 1
        }
    read(memory, note)
    clock.advance("2h")
    assert memory.stats().by_tier == {"active": 0, "recent": 1, "archived": 0, "dormant": 0}
    memory.save("Use UTC always", key="time")
    assert (memory.value(note).tier, memory.stats().by_tier["active"]) == ("active", 1)


def test_the_score_has_three_parts_and_names_them(memory, clock):
    note = memory.save("Use UTC")
    assert (memory.value(note).value, memory.value(note).value_reasons) == (30, ["saved just now"])
    read(memory, note, 5)
    for body in ("Convert logs", "Convert reports"):
        memory.save(body, caused_by=note.id)
    clock.advance("7d")
    assert memory.value(note).summary == "archived · value 50: 2 notes depend on it, read 5 times, last used 7d ago"


def test_the_count_of_dependents_follows_every_change(memory):
    first, second = memory.save("First"), memory.save("Second")

    def counts():
        return [memory.value(note).dependent_count for note in (first, second)]

    effect = memory.save("Effect", key="effect", caused_by=first.id)
    memory.save("Effect", key="effect", caused_by=second.id)
    assert counts() == [0, 1]
    memory.undo()
    assert counts() == [1, 0]
    memory.delete(effect.id)
    assert counts() == [0, 0]
    memory.undo()
    replay.rebuild(memory.store)
    assert counts() == [1, 0]
    purge(memory, effect.id)
    assert counts() == [0, 0]


def test_much_used_old_notes_get_into_the_briefing_ahead_of_newer_ones(memory, clock):
    often, base, replaced = memory.save("Deploy"), memory.save("One database", kind="decision"), memory.save("Old")
    unused = memory.save("Unused")
    read(memory, often, 8)
    read(memory, replaced, 20)
    memory.save("New", supersedes=[replaced.id])
    for number in range(3):
        memory.save(f"Effect {number}", caused_by=base.id)
    clock.advance("90d")
    rows = (
        {
            "body": f"Filler {chr(97 + n % 26)}{chr(97 + n // 26)} must stay. " * 4,
            "kind": ("note", "decision", "fact")[n % 3],
        }
        for n in range(300)
    )
    save_all(memory, rows)
    lines = {line.id: line for line in briefing.compose(memory.space, budget=600).lines}
    assert lines[often.id].section == "Often needed" and "read 8 times" in lines[often.id].reason
    assert lines[base.id].section == "Decisions" and "3 notes depend on it" in lines[base.id].reason
    assert not {unused.id, replaced.id} & lines.keys()


def test_statistics_are_exact(memory, clock):
    old = memory.save("Old", kind="fact")
    memory.save("Lapses", kind="scratch")
    clock.advance("2d")
    newer = [memory.save(f"Note {number}") for number in range(3)]
    read(memory, old, 2)
    found = memory.stats(days=4, top=2)
    assert (found.note_count, found.by_kind, found.by_tier["active"]) == (4, {"note": 3, "fact": 1}, 4)
    assert found.actions_by_day == {"2026-03-09": 0, "2026-03-10": 2, "2026-03-11": 0, "2026-03-12": 3}
    assert [(note.id, note.value) for note in found.most_valuable] == [(old.id, 40), (newer[-1].id, 30)]
    with pytest.raises(BadInput, match="1 to 366 days"):
        memory.stats(days=0)
