"""Finding the conversations that edited a file in the work on a commit, or since its last commit.

The index knows which files a conversation edited and when, but not which lines. So all that fit are returned.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

from contextui.clock import SECOND, to_datetime
from contextui.core.workspace import Workspace
from contextui.errors import StoreError
from contextui.git import history
from contextui.git.commits import Commit, log
from contextui.git.files import UNCOMMITTED, Blame
from contextui.model.past import EditOrigin, PastConversation
from contextui.recall.past import excerpts, reading
from contextui.recall.past.similar_work import subject_words
from contextui.store import fts, past_conversations, past_edits
from contextui.store.past_file import PastFile
from contextui.text import shorten

_MAX_CONVERSATIONS, _MAX_PROMPTS, _MAX_CHANGES = 5, 3, 5
_PROMPT_LENGTH, _REPLY_LENGTH = 300, 400
_NEVER = 2**62


def find(space: Workspace, path: str, blame: Blame, commits: Sequence[Commit]) -> dict[str, list[EditOrigin]]:
    """Return the conversations behind each of these commits and behind any `UNCOMMITTED` lines, the latest first."""
    if not (blame.lines and reading.has_past(space) and space.settings["history.conversations"]):
        return {}
    try:
        with reading.opened(space, commits=False) as file:
            found = {commit.id: _before_commit(space, file, commit, blame) for commit in commits}
            return found | ({UNCOMMITTED: _since_commit(space, file, path)} if blame.lines[UNCOMMITTED] else {})
    except StoreError:  # The commits and the records matter more.
        return {}


def _before_commit(space: Workspace, file: PastFile, commit: Commit, blame: Blame) -> list[EditOrigin]:
    parent, old_path = blame.previous.get(commit.id, (None, blame.paths[commit.id]))
    paths, end = [blame.paths[commit.id], old_path], min(_after(commit.authored), _NEVER)
    # A rebase also changes the commit time, but takes in no edits.
    last = min(_after(commit.committed), _NEVER)
    if past_edits.of_paths(file, paths, end, last) and history.was_amended(space.root, commit):
        end = last
    # A colleague's commit says nothing about what was edited here meanwhile.
    if not past_edits.of_paths(file, paths, 0, end) or not history.may_be_own(space.root, commit):
        return []
    earlier = _last_changes(space, parent, old_path)
    # A rebase puts later commits before this one. An amended commit has the edits up to its commit time.
    seconds = [second for one in earlier for second in (one.authored, one.committed) if second <= commit.authored]
    if parent and not seconds:
        return []
    edits = past_edits.of_paths(file, paths, _after(max(seconds, default=0)), end)
    return _origins(file, past_conversations.numbered(file, edits), edits, paths[0])


def _since_commit(space: Workspace, file: PastFile, path: str) -> list[EditOrigin]:
    if not past_edits.of_paths(file, [path], 0, _NEVER):
        return []
    _, root, _, branch, head = space.location
    earlier = _last_changes(space, head, path)
    start = min(_after(max((one.authored for one in earlier), default=0)), _NEVER)
    edits = past_edits.of_paths(file, [path], start, _NEVER)

    def is_elsewhere(one: PastConversation) -> bool:
        folder = Path(one.folder).resolve()
        top = next((top for top in (folder, *folder.parents) if (top / ".git").exists()), None)
        return top != root and (one.branch is None or one.branch != branch)

    here = {number: one for number, one in past_conversations.numbered(file, edits).items() if not is_elsewhere(one)}
    return _origins(file, here, edits, path)


def _last_changes(space: Workspace, tip: str | None, path: str) -> list[Commit]:
    return list(log(space.root, [tip], f"-{_MAX_CHANGES}", paths=[path]).values()) if tip else []


def _after(second: int) -> int:
    """Return the moment at which a second ends. Git's times are no finer."""
    return (second + 1) * SECOND


def _origins(
    file: PastFile, conversations: Mapping[int, PastConversation], edits: Mapping[int, list[int]], path: str
) -> list[EditOrigin]:
    latest = sorted(conversations, key=lambda number: -edits[number][-1])[:_MAX_CONVERSATIONS]
    return [_origin(file, conversations[number], edits[number], path.rpartition("/")[2]) for number in latest]


def _origin(file: PastFile, conversation: PastConversation, times: Sequence[int], name: str) -> EditOrigin:
    prompts = past_edits.prompts_before(file, conversation.number, times, _MAX_PROMPTS)
    if prompts and not subject_words(prompts[0].text):  # "Go ahead" means little without what came before.
        prompts = past_edits.prompts_before(file, conversation.number, [prompts[0].at - 1], 1) + prompts
    reply = past_edits.reply_about(file, conversation.number, times[-1], name)
    weights = dict.fromkeys(map(excerpts.root_of, fts.tokens(name)), 1)
    return EditOrigin(
        conversation.id,
        conversation.client,
        to_datetime(times[-1]),
        [shorten(" ".join(prompt.text.split()), _PROMPT_LENGTH) for prompt in prompts],
        excerpts.best(reply, weights, _REPLY_LENGTH).text if reply else None,
    )
