from contextui.core import notes
from tests.app.driving import NARROW, running, stored, titles
from tests.support import Memory, commit, git, make_repository

SUBJECTS = "billing search export login mailer queue cache router parser worker"
FACTS = [f"The {subject} {verb}" for subject in SUBJECTS.split() for verb in ("needs Redis", "has an owner in Lisbon")]
CHATTER = [
    "Ran the tests and all {} passed.",
    "Opened src/handler_{}.py; moving on.",
    "Let me check how step {} is wired up.",
    "Working tree is clean after {} edits. Looks fine.",
    "Now editing src/model_{}.py.",
]


def save_each(agent, texts):
    for text in texts:
        notes.save(agent.space, text)


async def test_an_answer_or_a_reply_reaches_the_agents_briefing(memory, agent):
    older, newer = (agent.open_thread(title) for title in ("May refunds be automatic?", "Can we drop Python 3.11?"))
    async with running(memory) as ui:
        await ui.press("0", "enter")
        await ui.type("Who still uses it?", "tab", "left", "enter")
        await ui.press("enter")
        await ui.type("Only up to 50 euros.", "tab", "right", "enter")
        assert "Nothing needs you" in ui.screen_text
    briefing = agent.brief().text
    assert "Answer: Only up to 50 euros." in briefing and "Who still uses it?" in briefing
    assert (stored(memory, older.id).state, stored(memory, newer.id).state) == ("closed", "live")
    assert titles(memory.notes("kind:decision")) == ["May refunds be automatic? Only up to 50 euros."]


async def test_twenty_entries_take_twenty_keys_and_undo_returns_to_the_last(memory, agent):
    save_each(agent, FACTS)
    async with running(memory, NARROW) as ui:
        await ui.press("0")
        assert len(memory.notes("is:unreviewed")) == 20
        await ui.press(*["enter"] * 9, "d", "r", "p", *["enter"] * 8)
        assert "Nothing needs you" in ui.screen_text and memory.notes("is:unreviewed") == []
        assert len(memory.notes()) == 18 and titles(memory.notes("is:pinned")) == [FACTS[8]]
        await ui.press("u", "u")
        assert FACTS[1] in ui.app.screen.detail.text and titles(memory.notes("is:unreviewed")) == FACTS[1::-1]


async def test_chatter_goes_in_a_few_keys_and_the_real_notes_stay(memory, agent):
    codex = Memory(agent.store, agent.space.directory, actor="codex")
    for number in range(300):
        save_each((agent, codex)[number % 2], [CHATTER[number % 5].format(number)])
        if number % 15 == 7:
            save_each(agent, [FACTS[number // 15]])
    async with running(memory) as ui:
        await ui.press("0")
        assert "300 lines of chatter" in ui.screen_text and "Now editing src/model_299.py" in ui.app.screen.detail.text
        await ui.press("enter", "j", "enter", "h", "d")
        assert sorted(titles(memory.notes())) == sorted([*FACTS, "Now editing src/model_299.py."])
        await ui.press("u")
        assert "299 lines of chatter" in ui.screen_text


async def test_quitting_halfway_loses_no_place(memory, agent):
    save_each(agent, FACTS)
    async with running(memory) as ui:
        await ui.press("0", "/")
        await ui.type("Redis", "enter", "enter", "j", "j", "enter", "q")
    async with running(memory) as ui:
        await ui.press("0")
        assert "The router needs Redis" in ui.screen_text and "Lisbon" not in ui.screen_text
        assert "The queue needs Redis" in ui.app.screen.detail.text
    assert len(memory.notes("is:unreviewed")) == 18


async def test_a_rewritten_rule_stands_out_with_its_diff_and_one_key_restores_it(memory, agent):
    memory.save("Never push straight to main", key="rule", pinned=True)
    agent.save("Always push straight to main", key="rule")
    issue = memory.create_issue("Fix the parser")
    agent.claim(issue.id)
    async with running(memory) as ui:
        await ui.count_needs()
        assert "[0] Inbox 1 · 1 alert" in ui.screen_text and f"agent on {issue.id}" in ui.screen_text
        await ui.press("0")
        shown = ui.app.screen.detail.text
        assert "agent rewrote a person's note" in shown and "- Never push" in shown and "+ Always push" in shown
        await ui.press("r")
    assert stored(memory, "rule").body == "Never push straight to main" and memory.inbox() == []


async def test_enter_replaces_an_old_look_alike_unless_a_person_wrote_it(memory, agent):
    memory.save("Retry webhooks five times with a backoff", key="retries")
    agent.save("Retry webhooks three times with a backoff")
    agent.save("Access tokens expire after one hour of inactivity", key="tokens")
    newer = agent.save("Access tokens expire after ten hours of inactivity")
    assert len(memory.similar()) == 2
    async with running(memory) as ui:
        await ui.press("0", "enter")
        assert "A person wrote the old note" in ui.app.screen.detail.text
        await ui.press("enter")
        assert "Nothing needs you" in ui.screen_text
    assert len(memory.notes()) == 3 and memory.notes("is:superseded")[0].superseded_by == newer.id


async def test_a_saves_hint_about_look_alikes_names_the_inbox(memory):
    memory.save("Retry webhooks five times with a backoff")
    async with running(memory) as ui:
        await ui.press("s")
        await ui.type("Retry webhooks three times with a backoff", "ctrl+s")
        assert "[0] compares them" in ui.message and "contextui" not in ui.message


async def test_the_picker_shows_each_projects_needs_and_a_switch_is_like_starting_there(memory, agent, tmp_path):
    memory.save("The queue is Redis")
    blog = make_repository(tmp_path / "blog")
    commit(blog, **{"a.py": "A = 1\n"})
    git(blog, "checkout", "-b", "redesign")
    Memory(agent.store, blog, actor="codex").open_thread("Which font?")
    async with running(memory) as ui:
        await ui.press("P")
        await ui.until(lambda: "Inbox 1 · 1 question" in ui.screen_text and "nothing needs you" in ui.screen_text)
        await ui.type("blog", "enter")
        assert "redesign" in ui.screen_text.splitlines()[0] and ui.app.space.directory == blog
        await ui.press("s")
        await ui.type("Serif", "ctrl+s")
    assert [note.branch for note in Memory(memory.store, blog).notes()] == ["redesign"]


async def test_marking_all_keeps_every_note_in_one_undo_step_and_leaves_the_questions(memory, agent):
    save_each(agent, FACTS)
    question = agent.open_thread("May refunds be automatic?")
    async with running(memory) as ui:
        await ui.press("0", "*", "enter")
        assert "Reviewed 20 records. The questions stay." in ui.message and question.title in ui.screen_text
        assert memory.notes("is:unreviewed") == []
        await ui.press("u")
    assert len(memory.notes("is:unreviewed")) == 20


async def test_merging_look_alikes_settles_their_entries(memory, agent):
    agent.save("Retry webhooks five times with a backoff", what_failed="A fixed delay")
    agent.save("Retry webhooks three times with a backoff")
    assert len(memory.similar()) == 1
    async with running(memory) as ui:
        await ui.press("0", "m", "ctrl+s")
        assert "Nothing needs you" in ui.screen_text
    assert [note.what_failed for note in memory.notes()] == ["A fixed delay"]


async def test_escape_folds_open_chatter_and_a_note_can_be_saved_from_the_inbox(memory, agent):
    save_each(agent, [line.format(number) for number in range(4) for line in CHATTER])
    async with running(memory) as ui:
        await ui.press("0", "enter", "j", "escape")
        assert "▸ 20 lines of chatter" in ui.screen_text
        await ui.type("sDeploys need a draft release", "ctrl+s")
        assert "▸ 20 lines of chatter" in ui.screen_text
    assert len(memory.notes()) == 21


async def test_memory_marks_unreviewed_notes_once_the_inbox_is_counted(memory, agent):
    agent.save(FACTS[0])
    async with running(memory) as ui:
        await ui.until(lambda: "*agent" in ui.screen_text)
