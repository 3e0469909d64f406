"""What is particular to each client's format, and to its older versions."""

import hashlib
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from contextui import transcripts
from contextui.actions.workspace import Workspace
from contextui.clock import DAY, SECOND
from contextui.mcp.native.prompts import PROMPTS
from contextui.model.client_text import LEARNING_OPENING
from tests.transcripts.writers import CLIENTS

REJECTED = "The user doesn't want to proceed with this tool use. The tool use was rejected. "
PATCH = "*** Begin Patch\n*** Update File: a.py\n@@\n-a\n+b\n*** Add File: b.py\n+b\n*** End Patch"
PATCHED = "Success. Updated the following files:\nM a.py\nA b.py\n"


@pytest.mark.parametrize("prompt", PROMPTS, ids=lambda prompt: prompt.name)
def test_our_own_prompts_are_not_taken_for_the_persons(prompt, memory, repo, start, reader):
    memory.save("A note")
    space = Workspace.open(repo)
    with closing(space.store):
        text = prompt.function(space, *(["refunds"] if prompt.name == "tag-and-checkpoint" else []))
    for client in CLIENTS:
        start(client).prompt(json.dumps(text, ensure_ascii=False) if client == "gemini" else text)
    assert set(reader.catch_up()) <= ({("prompt", "/learn")} if prompt.name == "learn" else set())


def test_the_prompt_to_learn_leaves_only_its_name(start, reader):
    text = f"{LEARNING_OPENING} Save what matters.\n> An old prompt"
    start("claude").line("user", text, isMeta=True)
    start("gemini").prompt(json.dumps(text))
    start("opencode").prompt(text)
    assert reader.catch_up() == [("prompt", "/learn")] * 3


class TestClaudeCode:
    @pytest.fixture
    def chat(self, start):
        return start("claude", id="one")

    @pytest.mark.parametrize(
        ("content", "fields", "typed"),
        [
            ("No origin", {}, "No origin"),
            (
                [{"type": "text", "text": "<ide_selection>a</ide_selection>"}, {"type": "text", "text": "Fix"}],
                {},
                "Fix",
            ),
            ([{"text": "[Request interrupted by user]"}, {"type": "image"}, {"text": "No"}], {}, "No"),
            ("<command-message>r</command-message>\n<command-args>the form</command-args>", {}, "the form"),
            ("<command-message>r</command-message>\n<command-name>/r</command-name>", {}, ""),
            ("<command-message>contextui:resume</command-message><command-args>v1</command-args>", {}, ""),
            ("<command-name>/model</command-name><command-args>opus</command-args>", {}, ""),
            ("<bash-stdout>Out</bash-stdout>", {}, ""),
            ("An expanded command", {"isMeta": True}, ""),
            ("Warmup", {"isSidechain": True}, ""),
            ("From a peer", {"origin": {"kind": "peer"}}, ""),
        ],
    )
    def test_only_typed_text_is_a_prompt(self, chat, reader, content, fields, typed):
        chat.line("user", content, **fields)
        assert (reader.catch_up(), reader.skipped) == ([("prompt", typed)] if typed else [], 0)

    def test_thinking_and_errors_are_no_replies(self, chat, reader):
        chat.line("assistant", [{"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": "Yes"}])
        chat.line("assistant", [{"type": "text", "text": "API Error: 529"}], isApiErrorMessage=True)
        chat.write(chat.entry(type="assistant", message={"model": "<synthetic>", "content": "No response requested."}))
        assert reader.catch_up() == [("reply", "Yes")]

    def test_what_the_person_says_in_the_middle_of_a_turn_is_kept(self, chat, reader):
        feedback = f"{REJECTED}To tell you how to proceed, the user said:\nKeep it\n\nNote: The user's next message"
        chat.call("Edit", {"file_path": "/a.py"}, feedback, is_error=True)
        for mode in ("prompt", "task-notification"):
            queued = {"type": "queued_command", "commandMode": mode, "prompt": f"A {mode}"}
            chat.write(chat.entry(type="attachment", attachment=queued))
        chat.call("AskUserQuestion", {}, toolUseResult={"answers": {"Which queue?": "Not Redis"}})
        said = [("prompt", "Keep it"), ("prompt", "A prompt"), ("reply", "Which queue?"), ("prompt", "Not Redis")]
        assert reader.catch_up() == said

    @pytest.mark.parametrize(
        ("version", "output", "has_failed"),
        [
            ("1.0.80", "make: *** No rule", True),
            ("1.0.80", "sh: ./run: Permission denied", True),
            ("1.0.80", REJECTED, False),
            ("2.0.64", "Permission to use Bash with command make has been denied.", False),
            ("2.0.64", "<tool_use_error>Sibling tool call errored</tool_use_error>", False),
            ("2.1.42", "Exit code 137\n[Request interrupted by user for tool use]", False),
            ("2.1.42", "Our policy forbids that", False),
        ],
    )
    def test_only_a_command_that_ran_can_fail(self, chat, reader, version, output, has_failed):
        chat.call("Bash", {"command": "make"}, output, is_error=True, version=version)
        assert reader.catch_up() == [("failure", "make")] * has_failed

    def test_a_list_of_tasks_is_one_turn(self, chat, reader):
        chat.call("TodoWrite", {"todos": [{"content": "Old", "status": "pending"}]})
        for number, subject in enumerate(("Form", "Mail", "Tests"), 1):
            chat.call("TaskCreate", {"subject": subject}, f"Task #{number} created successfully")
        assert reader.catch_up() == [("plan", "- [ ] Form\n- [ ] Mail\n- [ ] Tests")]
        chat.call("TaskUpdate", {"taskId": "1", "status": "completed"})
        chat.call("TaskUpdate", {"taskId": "2", "status": "deleted"})
        assert reader.catch_up() == [("plan", "- [x] Form\n- [ ] Tests")]

    def test_a_plan_that_starts_a_conversation_is_its_prompt(self, chat, reader):
        chat.line("user", "Implement the following plan:\n\n# Refunds\nA form", planContent="# Refunds\nA form")
        assert reader.catch_up() == [("plan", "# Refunds\nA form"), ("prompt", "Implement the plan: Refunds")]

    def test_an_older_subagent_is_beside_its_session(self, chat, reader, folder):
        chat.subagent().prompt("A task").edit("a.py").path.rename(chat.path.with_stem("agent-1"))
        assert (reader.catch_up(), reader.conversations) == ([("edit", str(folder / "a.py"))], {"one"})

    def test_copies_of_an_earlier_sessions_messages_stay_in_that_session(self, chat, start, reader):
        resumed = start("claude", id="two")
        resumed.path.write_bytes(chat.prompt("First").path.read_bytes())
        resumed.prompt("Second")
        assert len(reader.catch_up()) == 2 and reader.conversations == {"one", "two"}

    def test_a_folder_with_a_shortened_name_is_found(self, start, reader, folder):
        reader.folder = folder / ("long" * 60)
        start("claude", folder=reader.folder / "src").prompt("Hello")
        assert reader.catch_up() == [("prompt", "Hello")]


class TestCodex:
    @pytest.fixture
    def chat(self, start):
        return start("codex", id="one")

    def call(self, chat, name, arguments, output):
        id = {"call_id": f"call-{chat.size}"}
        chat.line("response_item", {"type": "function_call", "name": name, "arguments": json.dumps(arguments), **id})
        chat.line("response_item", {"type": "function_call_output", "output": output, **id})
        return id

    def test_a_message_in_every_form_is_one_turn(self, chat, reader):
        chat.message("user", "# AGENTS.md instructions for /shop\n\nBe brief")
        chat.message("user", "<environment_context>\n<cwd>/shop</cwd>\n</environment_context>")
        for _ in range(2):
            chat.message("user", text := "# Context from my IDE setup:\n\n## My request for Codex:\nGo on\n")
            chat.line("event_msg", {"type": "user_message", "message": text})
            chat.prompt("Go on").line("event_msg", {"type": "agent_message", "message": "Done"})
            chat.reply("Done")
        assert (reader.catch_up(), reader.skipped) == ([("prompt", "Go on"), ("reply", "Done")] * 2, 0)

    def test_older_calls_of_commands(self, chat, reader):
        for code in (0, 2):
            result = json.dumps({"output": "Exit code: 1", "metadata": {"exit_code": code}})
            self.call(chat, "shell", {"command": ["git", "log", f"a {code}"]}, result)
            self.call(chat, "shell_command", {"command": f"b {code}"}, f"Exit code: {code}\nOutput:\nExit code: 1")
            id = self.call(chat, "exec_command", {"cmd": f"c {code}"}, f"Process exited with code {code}\nOutput:")
            chat.line("event_msg", {"type": "exec_command_end", **id, "command": f"c {code}", "exit_code": code})
            self.call(chat, "exec_command", {"cmd": f"d {code}"}, "Process running with session ID 7\nOutput:")
            reader.catch_up()
            self.call(chat, "write_stdin", {"session_id": 7}, f"Process exited with code {code}\nOutput:")
        self.call(chat, "shell", {"command": ["rm"]}, "exec command rejected by user")
        chat.item("CommandExecution", command=["rm"], status="declined", exit_code=-1)
        assert reader.catch_up() == [("failure", command) for command in ("git log 'a 2'", "b 2", "c 2", "d 2")]

    def test_older_patches(self, chat, reader, folder):
        self.call(chat, "apply_patch", {"input": PATCH}, "apply_patch verification failed")
        chat.item("FileChange", changes={"/refused.py": {}}, status="declined")
        self.call(chat, "shell", {"command": ["apply_patch", PATCH], "workdir": "src"}, PATCHED)
        chat.line("response_item", {"type": "custom_tool_call", "call_id": "p", "name": "apply_patch", "input": PATCH})
        changes = {str(folder / name): {} for name in ("b.py", "a.py")}
        chat.line("event_msg", {"type": "patch_apply_end", "call_id": "p", "success": True, "changes": changes})
        chat.line("response_item", {"type": "custom_tool_call_output", "call_id": "p", "output": PATCHED})
        assert reader.catch_up() == [("edit", str(folder / name)) for name in ("src/a.py", "src/b.py", "b.py", "a.py")]

    def test_a_list_of_steps_and_an_answer(self, chat, reader):
        self.call(chat, "update_plan", {"plan": [{"step": "Form", "status": "pending"}]}, "Plan updated")
        assert reader.catch_up() == [("plan", "- [ ] Form")]
        script = 'await tools.update_plan({plan: [{step: "A \\"form\\"", status: "completed"}]})'
        chat.line("response_item", {"type": "custom_tool_call", "name": "exec", "input": script})
        answers = json.dumps({"answers": {"q": {"answers": ["SQS"]}}})
        self.call(chat, "request_user_input", {"questions": [{"id": "q", "question": "Which?"}]}, answers)
        assert reader.catch_up() == [("plan", '- [x] A "form"'), ("reply", "Which?"), ("prompt", "SQS")]

    def test_the_first_format_has_no_envelope(self, chat, reader, folder):
        chat.path.unlink()
        chat.write({"id": "old", "timestamp": "2025-08-20T13:20:47.060Z"}, {"record_type": "state"})
        context = f"<environment_context>\n  <cwd>{folder}</cwd>\n</environment_context>"
        for role, text in (("user", context), ("user", "Hello"), ("assistant", "Hi")):
            chat.write({"type": "message", "id": None, "role": role, "content": [{"text": text}]})
        assert (reader.catch_up(), reader.skipped) == ([("prompt", "Hello"), ("reply", "Hi")], 0)
        assert reader.conversations == {"old"}
        assert [transcripts.folder_of(one) for one in transcripts.find([folder], everywhere=False)] == [str(folder)]

    def test_a_fork_keeps_its_own_id(self, chat, reader):
        chat.line("session_meta", {"id": "parent", "cwd": "/elsewhere"})
        chat.prompt("Hello")
        assert reader.catch_up() and reader.conversations == {"one"}

    def test_only_a_full_search_finds_old_and_archived_transcripts_behind_many(self, chat, start, reader):
        (archive := Path.home() / ".codex" / "archived_sessions").mkdir()
        chat.prompt("Archived").path.rename(archive / chat.path.name)
        start("codex", at=chat.at - 400 * DAY).prompt("Old")
        for _ in range(200):
            start("codex", at=chat.at - DAY)
        start("codex").prompt("New")
        assert reader.catch_up() == [("prompt", "New")]
        assert [text for _, text in reader.catch_up(everywhere=True)] == ["New", "Old", "Archived"]


class TestGemini:
    @pytest.fixture
    def chat(self, start):
        return start("gemini", id="one")

    def test_only_typed_text_is_a_prompt(self, chat, reader):
        chat.prompt("<session_context>\nToday").prompt("/model pro").prompt("I ran the following shell command:\nls")
        chat.line("user", [{"text": "See @a.py"}, {"text": "\n--- Content from referenced files ---"}, {"text": "x"}])
        chat.line("user", [{"text": "An expanded command"}], displayContent=[{"text": "/review the form"}])
        chat.line("gemini", [{"text": "Hm", "thought": True}])
        assert reader.catch_up() == [("prompt", "See @a.py"), ("prompt", "the form")]

    @pytest.mark.parametrize(
        ("type", "text"), [("gemini", "Got it. Thanks for the additional context!"), ("user", "<session_context>\n")]
    )
    def test_a_history_that_is_written_again_is_not_doubled(self, chat, reader, type, text):
        chat.prompt("One").reply("Done")
        chat.at += SECOND
        for message in ((type, text), ("user", "One"), ("gemini", "Done")):
            chat.line(message[0], [{"text": message[1]}])
            reader.catch_up()
        chat.write({"$patch": {"removeIds": []}})
        chat.line("user", "Two")
        assert reader.catch_up() == [("prompt", "One"), ("reply", "Done"), ("prompt", "Two")]

    def test_a_failed_edit_is_left_out_and_a_relative_path_is_completed(self, chat, reader, folder):
        chat.call("replace", {"file_path": "a.py"}, status="error")
        chat.call("write_file", {"file_path": "b.py"})
        chat.call("ask_user", {"questions": [{"question": "Which?"}]}, '{"answers":{"0":"SQS"}}')
        assert reader.catch_up() == [("edit", str(folder / "b.py")), ("reply", "Which?"), ("prompt", "SQS")]

    @pytest.mark.parametrize(("below", "everywhere"), [("", False), ("src/web", True)])
    def test_an_older_document_is_found_by_its_folders_hash(self, home, reader, folder, below, everywhere):
        (place := folder / below).mkdir(parents=True)
        path = Path.home() / ".gemini/tmp" / hashlib.sha256(bytes(place)).hexdigest() / "chats/session-1.json"
        path.parent.mkdir(parents=True)
        messages = [{"id": "1", "type": "user", "content": "Hello"}, {"id": "2", "type": "gemini", "content": "Hi"}]
        for count, cut, turns in ((1, None, 1), (2, -30, 1), (2, None, 2)):
            path.write_text(json.dumps({"sessionId": "old", "messages": messages[:count]}, indent=2)[:cut])
            assert reader.catch_up(everywhere=everywhere) == [("prompt", "Hello"), ("reply", "Hi")][:turns]
        assert [transcripts.folder_of(one) for one in transcripts.find([folder], everywhere=True)] == [str(place)]


class TestOpenCode:
    @pytest.fixture
    def chat(self, start):
        return start("opencode", id="one")

    def test_calls_and_what_the_person_says_to_them(self, chat, reader, folder):
        chat.prompt('"Say \\"hi\\""')
        refusal = "The user rejected permission to use this specific tool call with the following feedback: Keep it"
        chat.call("edit", {"filePath": "c.py"}, status="error", error=refusal)
        chat.call("apply_patch", {"patchText": PATCH})
        chat.call("question", {"questions": [{"question": "Which?"}]}, metadata={"answers": [["SQS"]]})
        edits = [("edit", str(folder / name)) for name in ("a.py", "b.py")]
        said = [("prompt", 'Say "hi"'), ("prompt", "Keep it"), *edits, ("reply", "Which?"), ("prompt", "SQS")]
        assert reader.catch_up() == said

    def test_a_part_that_a_running_client_updates_is_replaced(self, chat, reader):
        chat.reply("It is").message("assistant", {"type": "from-the-future"}, [], {"type": "text", "text": 7})
        with closing(sqlite3.connect(chat.path, isolation_level=None)) as client:
            client.execute("SELECT * FROM part").fetchall()
            assert reader.catch_up() == [("reply", "It is")]
            client.execute("UPDATE part SET time_updated = time_updated + 1, data = replace(data, 'is', 'is done')")
            client.execute("BEGIN IMMEDIATE")
            assert (reader.catch_up(), reader.skipped) == ([("reply", "It is done")], 3)

    def test_reading_creates_and_changes_no_file(self, chat, reader):
        before = chat.prompt("Hello").path.read_bytes()
        assert reader.catch_up() == [("prompt", "Hello")]
        assert list(chat.path.parent.iterdir()) == [chat.path] and chat.path.read_bytes() == before

    @pytest.mark.parametrize("value", [None, "text", b"\xff\0", 1e308, -1])
    def test_odd_values_and_a_damaged_database_raise_nothing(self, chat, reader, value):
        chat.prompt("Hello").subagent().failure("make")
        with closing(sqlite3.connect(chat.path)) as client, client:
            client.execute("UPDATE part SET data = ?1, time_created = ?1, time_updated = ?1 WHERE rowid > 1", [value])
            client.execute(
                "UPDATE session SET directory = ?1, time_updated = ?1, parent_id = id WHERE rowid > 1", [value]
            )
        assert reader.catch_up(everywhere=True) == [("prompt", "Hello")]
        chat.path.write_bytes(chat.path.read_bytes()[:5000])
        assert list(transcripts.find([reader.folder], everywhere=True)) == []
