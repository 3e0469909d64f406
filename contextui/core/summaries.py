"""Each note's summary and suggested tags: a model's if it has written them, else extracted as they are asked for."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from contextui.core import fields, keywords, loading, references, secrets
from contextui.core.keywords import Lexicon
from contextui.core.workspace import Workspace
from contextui.model.items import Item, Note
from contextui.settings import Settings
from contextui.store import records
from contextui.store.database import Store
from contextui.text import fold, lead, shorten

_AT_A_GLANCE = 280
"""Characters. A note this short is its own summary."""


@dataclass(frozen=True)
class Summary:
    text: str
    tags: list[str]
    """Whether or not the note has them, so that accepting them does not bring up five more."""
    model: str | None
    """None if they were extracted."""
    saves_reading: bool
    """Whether `text` is worth showing beside the note."""
    new_tags: list[str]
    """Those of `tags` that the note lacks."""


def of(space: Workspace, note: Note) -> Summary:
    return of_all(space, [note])[note.uid]


def of_all(space: Workspace, items: Sequence[Item]) -> dict[str, Summary]:
    """For the notes among `items`, by uid."""
    notes = [item for item in items if isinstance(item, Note)]
    texts = {note.uid: _source_text(vars(note)) for note in notes}
    model = configured_model(space.settings)
    by_model = _saved_replies(space.store, model, texts) if model else {}
    lexicons = {project: Lexicon(space.store, project) for project in {note.project_uid for note in notes}}
    found = {}
    for note in notes:
        text, lexicon = texts[note.uid], lexicons[note.project_uid]
        passages = _passages(text)
        keywords = lexicon.keywords(note.key or "", passages)
        summary, given = by_model.get(note.uid) or (_extract(passages, keywords.weights), [])
        tags = lexicon.completed(given, keywords.tags) if given else keywords.tags
        own = set(map(fold, note.tags))
        found[note.uid] = Summary(
            text=summary,
            tags=tags,
            model=model if note.uid in by_model else None,
            saves_reading=len(text) > max(_AT_A_GLANCE, 2 * len(summary)),
            new_tags=[tag for tag in tags if fold(tag) not in own],
        )
    return found


def accept_tags(
    space: Workspace, targets: Sequence[str], *, add: Sequence[str] = (), remove: Sequence[str] = ()
) -> list[Item]:
    """Give notes their suggested tags, and those in `add`, but none in `remove`. It is one undo step."""
    added, removed = fields.tags(space, add), fields.tags(space, remove)
    unwanted = set(map(fold, removed))
    uids = [state.uid for state in references.resolve_all(space, targets, "note")]
    suggested = of_all(space, loading.load_all(space, Note, uids))  # Slow for thousands, so not under the lock.
    wanted = {uid: [tag for tag in suggested[uid].new_tags if fold(tag) not in unwanted] for uid in uids}
    with space.action("tag") as action:
        states = references.resolve_all(space, uids, "note")
        action.update_all({s.uid: fields.retagged(s, [*wanted[s.uid], *added], removed) for s in states})
    if uids and not any(wanted.values()):
        space.notice("There were no suggested tags to add.")
    return loading.load_all(space, Item, uids)


_READ = 6_000
"""Characters of the body. With the other fields, they fit the 4,096 tokens that local servers allow by default."""
_LABELLED = {"rationale": "Rationale", "what_worked": "Worked", "what_failed": "Failed"}
_LIVE_NOTES = (
    "SELECT uid FROM record LEFT JOIN summary ON note = uid AND model = ?1 "
    "WHERE record = 'note' AND deleted_at IS NULL AND superseded_by IS NULL"
)

Reply = tuple[str, list[str]]
"""A summary and tags."""


def configured_model(settings: Settings) -> str | None:
    """None unless an endpoint is set. A server with a single model needs no name for it."""
    return (settings["summaries.model"].strip() or "default") if settings["summaries.url"].strip() else None


def _source_text(note: Mapping[str, Any]) -> str:
    """What is summarised. Secrets that were kept on purpose still become no tag, and go to no endpoint."""
    parts = [_start(note.get("body") or "", _READ)]
    parts += [f"{label}: {_start(note[name], _READ // 6)}" for name, label in _LABELLED.items() if note.get(name)]
    return "\n\n".join(parts)


def _saved_replies(store: Store, model: str, texts: Mapping[str, str]) -> dict[str, Reply]:
    """For those of the notes, given by uid with their text, that the model has summarised as they are."""
    rows = store.run(
        "SELECT note, basis, text, tags FROM summary "
        "WHERE note IN (SELECT value FROM json_each(?)) AND model = ? AND text IS NOT NULL",
        [json.dumps(list(texts)), model],
    )
    return {uid: (text, json.loads(tags)) for uid, basis, text, tags in rows if basis == _basis(texts[uid])}


def last_change(store: Store) -> int:
    return store.value("SELECT max(n) FROM change") or 0


def outdated_notes(store: Store, model: str, since: int = 0) -> list[str]:
    """Current notes that the model has not seen as they are, oldest first; only those touched after a change."""
    recent = " AND uid IN (SELECT record FROM change WHERE n > ?2)" if since else ""
    query = f"{_LIVE_NOTES} AND version IS NOT heads{recent} ORDER BY touched_at"
    return store.column(query, [model, since] if since else [model])


def failed_notes(store: Store, model: str) -> list[str]:
    """Current notes of which the model made nothing usable."""
    return store.column(f"{_LIVE_NOTES} AND version = heads AND text IS NULL ORDER BY random()", [model])


def text_to_summarise(store: Store, model: str, uid: str, *, retry: bool) -> str | None:
    """The note's text, unless it is gone or the model has had it. Tagging or pinning a note asks nothing again."""
    note = records.get(store, uid)
    if note is None or not note.live:
        return None
    text = _source_text(note.fields)
    same = "note = ? AND model = ? AND basis = ?", [uid, model, _basis(text)]
    rows = store.run(f"SELECT version, text FROM summary WHERE {same[0]}", same[1])
    if not rows or (retry and rows[0][1] is None):
        return text
    if rows[0][0] != note.heads:
        with store.transaction(durable=False):
            store.run(f"UPDATE summary SET version = ? WHERE {same[0]}", [note.heads, *same[1]])
    return None


def save_reply(store: Store, model: str, uid: str, text: str, reply: Reply | None) -> bool:
    """None records a failure. Nothing is kept if the note was edited, deleted or purged while the model wrote."""
    with store.transaction(durable=False):
        note = records.get(store, uid)
        if note is None or not note.live or _source_text(note.fields) != text:
            return False
        summary, tags = reply or (None, [])
        row = [uid, model, note.heads, _basis(text), summary, json.dumps(tags, ensure_ascii=False)]
        store.run("REPLACE INTO summary VALUES (?, ?, ?, ?, ?, ?)", row)
    return True


def _start(text: str, length: int) -> str:
    """Masked before it is cut, since half a secret has no known shape."""
    return secrets.mask(text[: length + 4_000])[0][:length].strip()


def _basis(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=12).hexdigest()


MAX_LENGTH = 240
_ITEM = re.compile(r"(?:[-*+>]|\d{1,3}[.)])\s")
_LABEL = re.compile(r"\**[A-Z][\w -]{1,24}\**:")
_END = re.compile(r"(?<=[.!?])(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)\s+(?![a-z(])|(?<=[。！？])")
_TELLING = re.compile(
    r"\b(?:because|instead|cause[sd]?|problem|fix|solution|decided|decision|chose|choice|rationale|summary|goal|"
    r"should|must|fails?|so that)\b",
    re.IGNORECASE,
)


class Passage(NamedTuple):
    text: str
    role: Literal["sentence", "item", "heading", "code"]
    under: str = ""
    """The heading that it comes right after."""


def _passages(markdown: str) -> list[Passage]:
    passages: list[Passage] = []
    for block in _blocks(markdown):
        under = passages[-1].text if passages and passages[-1].role == "heading" else ""
        if block.role in ("heading", "code"):
            passages.append(block)
            continue
        for sentence in filter(None, _END.split(re.sub(r"\[([^\[\]]+)\]\([^()\s]+\)", r"\1", block.text))):
            passages.append(
                Passage(sentence.replace("**", "") if " **" in f" {sentence}" else sentence, block.role, under)
            )
            under = ""
    return passages


def _extract(passages: Sequence[Passage], weights: Mapping[str, float]) -> str:
    """The opening, and then the sentences that say most about the note's subject, in their own order."""
    if len(whole := _joined([passage.text for passage in passages])) <= MAX_LENGTH:
        return whole
    prose = [p for p in passages if p.role != "code" and not (p.role == "heading" and len(p.text.split()) < 3)]
    opening, *rest = prose or passages
    chosen = {-1: shorten(opening.text, MAX_LENGTH)}
    said = set(keywords.stems_of(opening.text))
    scores = {index: _score(passage, index, weights, said) for index, passage in enumerate(rest[:60])}
    best = max(scores.values(), default=0)
    for index in sorted(scores, key=lambda index: -scores[index]):
        room = MAX_LENGTH - len(_joined([*chosen.values(), ""])) - 1
        if scores[index] <= best / 2 or len(chosen) == 3:
            break
        if len(rest[index].text) <= room or (len(chosen) == 1 and room > 100):
            chosen[index] = shorten(rest[index].text, room)
    return _joined([chosen[index] for index in sorted(chosen)])


def _score(passage: Passage, index: int, weights: Mapping[str, float], said: set[str]) -> float:
    stems = set(keywords.stems_of(passage.text))
    if passage.role == "heading" or len(stems) < 4 or len(stems - said) < len(stems) / 2:
        return 0
    substance: float = sum(weights.get(stem, 0) for stem in stems) ** 0.5 / len(stems) ** 0.2
    is_telling = _TELLING.search(f"{passage.under} {passage.text}")
    is_fragment = passage.role == "item" or passage.text.endswith(":")
    spaced = passage.text.split()
    substance *= (sum(word.strip(".,:;()").isalpha() for word in spaced) / len(spaced)) ** 2  # Not paths and flags.
    return substance * (1.5 if is_telling else 1) * (0.55 if is_fragment else 1) * (1 + 2 / (index + 2))


def _joined(texts: Sequence[str]) -> str:
    """A title or an item has no full stop, and would run into the next."""
    stopped = [f"{text}." if text[-1:].isalnum() or text[-1:] in ")`'\"" else text for text in texts[:-1]]
    return re.sub(":$", "…", " ".join([*stopped, *texts[-1:]]).replace("。 ", "。"))


def _blocks(markdown: str) -> Iterator[Passage]:
    """A line goes on in the next only if it looks wrapped, since people also write one thought a line."""
    in_code, open_block = False, None
    for raw in markdown.splitlines():
        line = " ".join(raw.split())
        is_fence = line.startswith(("```", "~~~"))
        in_code ^= is_fence
        is_heading = line.startswith("#") and line.lstrip("#").startswith(" ")
        is_prose = bool(line) and not (in_code or is_fence or is_heading or line.startswith("|"))
        goes_on = is_prose and not (_ITEM.match(line) or _LABEL.match(line))
        if open_block and goes_on and len(open_block.text) > (55 if line[0].islower() else 68):
            open_block = open_block._replace(text=f"{open_block.text} {line}")
            continue
        if open_block:
            yield open_block
            open_block = None
        if is_fence or not line.strip("-=*_|: "):
            continue
        if in_code or line.startswith("|"):
            yield Passage(line, "code")
        elif is_heading or (line.rstrip("*").endswith(":") and len(line) < 25):
            yield Passage(lead(line), "heading")
        elif _ITEM.match(line):
            open_block = Passage(lead(line), "item")
        else:
            open_block = Passage(line, "sentence")
    if open_block:
        yield open_block
