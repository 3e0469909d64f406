"""Summaries and suggested tags for notes.

If a language model has summarised a note's present text, its reply is used. Replies are stored locally, outside the
journal. Otherwise the summary is extracted from the note's own sentences when it is asked for.
"""

import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from contextui.core import cleaning, keywords, loading, references, secrets
from contextui.core.keywords import Lexicon, Passage
from contextui.core.workspace import Workspace
from contextui.markdown import is_fence, is_heading
from contextui.model.items import Item, Note
from contextui.model.records import EXTRA_NOTE_TEXTS
from contextui.settings import Settings
from contextui.store import records, summary_queries
from contextui.store.database import Store
from contextui.text import fold, lead, shorten

_SHORT_NOTE_LENGTH = 280
"""A note of at most this many characters needs no summary."""
_OPENING_PASSAGES, _MAX_REPEATED_SHARE = 2, 0.8
"""A summary repeats a note's opening if more than this share of its topic words are in the first passages."""


@dataclass(frozen=True)
class Summary:
    """A note's summary and suggested tags."""

    text: str
    tags: list[str]
    """All suggested tags, including any that the note already has, so that accepting them does not bring up more."""
    model: str | None
    """The model that wrote the summary, or None if it was extracted."""
    saves_reading: bool
    """Whether `text` is worth showing beside the note. An extracted summary never is, since it repeats the opening."""
    new_tags: list[str]
    """The suggested tags that the note does not have yet."""


def of(space: Workspace, note: Note) -> Summary:
    """Return the summary of one note."""
    return of_all(space, [note])[note.uid]


def of_all(space: Workspace, items: Sequence[Item]) -> dict[str, Summary]:
    """Return the summaries of the notes among `items`, by uid."""
    notes = [item for item in items if isinstance(item, Note)]
    texts = {note.uid: _source_text(vars(note)) for note in notes}
    model = configured_model(space.settings)
    by_model = _saved_replies(space.store, model, texts) if model else {}
    lexicons = {project: Lexicon(space.store, project) for project in {note.project_uid for note in notes}}
    found = {}
    for note in notes:
        text, lexicon = texts[note.uid], lexicons[note.project_uid]
        passages = _passages(text)
        summary, given = by_model.get(note.uid) or (_extract(passages, lexicon), [])
        tags = lexicon.respelt(given) or lexicon.tags(note.key or "", passages)
        own = set(map(fold, note.tags))
        found[note.uid] = Summary(
            text=summary,
            tags=tags,
            model=model if note.uid in by_model else None,
            saves_reading=note.uid in by_model and _saves_reading(summary, text, passages),
            new_tags=[tag for tag in tags if fold(tag) not in own],
        )
    return found


def _saves_reading(summary: str, text: str, passages: Sequence[Passage]) -> bool:
    """Return whether a summary is much shorter than the note's text, and says more than the note's opening."""
    topics = keywords.topic_stems(summary)
    repeated = topics & keywords.topic_stems(" ".join(one.text for one in passages[:_OPENING_PASSAGES]))
    return len(text) > max(_SHORT_NOTE_LENGTH, 2 * len(summary)) and len(repeated) <= _MAX_REPEATED_SHARE * len(topics)


def accept_tags(
    space: Workspace, targets: Sequence[str], *, add: Sequence[str] = (), remove: Sequence[str] = ()
) -> list[Item]:
    """Give notes their suggested tags, plus `add` and minus `remove`, as one undo step."""
    added, removed = cleaning.tags(space, add), cleaning.tags(space, remove)
    unwanted = set(map(fold, removed))
    uids = [state.uid for state in references.resolve_all(space, targets, "note")]
    suggested = of_all(space, loading.load_all(space, Note, uids))  # Too slow to run under the write lock.
    wanted = {uid: [tag for tag in suggested[uid].new_tags if fold(tag) not in unwanted] for uid in uids}
    with space.action("tag") as action:
        states = references.resolve_all(space, uids, "note")
        action.update_all({s.uid: cleaning.retagged(s, [*wanted[s.uid], *added], removed) for s in states})
    if uids and not any(wanted.values()):
        space.notices.add("There were no suggested tags to add.")
    return loading.load_all(space, Item, uids)


# Summaries that a model wrote

_MAX_SOURCE_LENGTH = 6_000
"""How many characters of the body are summarised. The prompt must fit local servers' default 4,096 tokens."""
_MAX_EXTRA_LENGTH = 1_000
"""How many characters of each other text, such as the rationale, are summarised."""
_MASKING_MARGIN = 4_000
"""How far past a cut the text is searched for secrets. It is enough for a private key."""

Reply = tuple[str, list[str]]
"""A model's summary and tags for one note."""


def configured_model(settings: Settings) -> str | None:
    """Return the name of the summarising model, or None if no endpoint is set."""
    return (settings["summaries.model"].strip() or "default") if settings["summaries.url"].strip() else None


def _source_text(note: Mapping[str, Any]) -> str:
    """Return the text that a note is summarised from. It is masked even if the note was saved with its secrets."""
    parts = [_masked_start(note.get("body") or "", _MAX_SOURCE_LENGTH)]
    for field in EXTRA_NOTE_TEXTS:
        if text := note.get(field.name):
            parts.append(f"{field.label}: {_masked_start(text, _MAX_EXTRA_LENGTH)}")
    return "\n\n".join(parts)


def _saved_replies(store: Store, model: str, texts: Mapping[str, str]) -> dict[str, Reply]:
    """Return the model's replies that are still current. `texts` maps each note's uid to its present text."""
    saved = summary_queries.load(store, model, texts)
    return {
        one.note: (one.text, one.tags)
        for one in saved
        if one.text is not None and one.basis == _digest(texts[one.note])
    }


def text_to_summarise(store: Store, model: str, uid: str, *, retry: bool) -> str | None:
    """Return the text to send to the model, or None if the note is deleted or the model has already seen that text.

    With `retry`, a text is sent again if the last reply to it was unusable.
    """
    note = records.get(store, uid)
    if note is None or not note.live:
        return None
    text = _source_text(note.fields)
    saved = next((one for one in summary_queries.load(store, model, [uid]) if one.basis == _digest(text)), None)
    if saved is None or (retry and saved.text is None):
        return text
    if saved.version != note.heads:  # Something other than the text changed, such as a tag.
        with store.transaction(durable=False):
            summary_queries.mark_current(store, saved, note.heads)
    return None


def save_reply(store: Store, model: str, uid: str, text: str, reply: Reply | None) -> bool:
    """Store a model's reply to `text`, or a failure if `reply` is None.

    Return False, and store nothing, if the note was edited or deleted while the model was writing.
    """
    with store.transaction(durable=False):
        note = records.get(store, uid)
        if note is None or not note.live or _source_text(note.fields) != text:
            return False
        summary, tags = reply or (None, [])
        summary_queries.save(store, summary_queries.SavedSummary(uid, model, note.heads, _digest(text), summary, tags))
    return True


def _masked_start(text: str, length: int) -> str:
    """Return the start of a text, masked. Masking comes first, since half of a secret would not be recognised."""
    return secrets.mask(text[: length + _MASKING_MARGIN])[0][:length].strip()


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=12).hexdigest()


# Extracted summaries

MAX_LENGTH = 240
"""The longest summary, in characters."""
_MAX_SENTENCES = 3
_MAX_SCORED_PASSAGES = 60
_MIN_SHORTENED_LENGTH = 100
"""A second sentence is shortened to fit only if more than this many characters of it remain."""
_CUE_WORD_WEIGHT, _FRAGMENT_WEIGHT = 1.5, 0.55
"""Factors on the score of a sentence with a word such as "because", and of a list item or lead-in."""
_WRAPPED_BEFORE_LOWER_CASE, _WRAPPED_BEFORE_CAPITAL = 55, 68
"""The length above which a paragraph is taken to continue on the next line, by the case of that line's first letter."""
_ITEM = re.compile(r"(?:[-*+>]|\d{1,3}[.)])\s")
_LABEL = re.compile(r"\**[A-Z][\w -]{1,24}\**:")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bvs\.)\s+(?![a-z(])|(?<=[。！？])")
_CUE_WORDS = re.compile(
    r"\b(?:because|instead|cause[sd]?|problem|fix|solution|decided|decision|chose|choice|rationale|summary|goal|"
    r"should|must|fails?|so that)\b",
    re.IGNORECASE,
)


def _passages(markdown: str) -> list[Passage]:
    """Split Markdown into sentences, list items, headings and lines of code."""
    passages: list[Passage] = []
    for block in _blocks(markdown):
        under = passages[-1].text if passages and passages[-1].role == "heading" else ""
        if block.role in ("heading", "code"):
            passages.append(block)
            continue
        for sentence in filter(None, _SENTENCE_END.split(re.sub(r"\[([^\[\]]+)\]\([^()\s]+\)", r"\1", block.text))):
            passages.append(
                Passage(sentence.replace("**", "") if " **" in f" {sentence}" else sentence, block.role, under)
            )
            under = ""
    return passages


def _extract(passages: Sequence[Passage], lexicon: Lexicon) -> str:
    """Return a summary: the first sentence and up to two of the most informative others, in their own order."""
    if len(whole := _joined([passage.text for passage in passages])) <= MAX_LENGTH:
        return whole
    prose = [p for p in passages if p.role != "code" and not (p.role == "heading" and len(p.text.split()) < 3)]
    opening, *rest = prose or passages
    chosen = {-1: shorten(opening.text, MAX_LENGTH)}
    said, weights = set(keywords.stems_of(opening.text)), lexicon.weights(passages)
    scores = {index: _score(passage, index, weights, said) for index, passage in enumerate(rest[:_MAX_SCORED_PASSAGES])}
    best = max(scores.values(), default=0)
    for index in sorted(scores, key=lambda index: -scores[index]):
        room = MAX_LENGTH - len(_joined([*chosen.values(), ""])) - 1
        if scores[index] <= best / 2 or len(chosen) == _MAX_SENTENCES:
            break
        if len(rest[index].text) <= room or (len(chosen) == 1 and room > _MIN_SHORTENED_LENGTH):
            chosen[index] = shorten(rest[index].text, room)
    return _joined([chosen[index] for index in sorted(chosen)])


def _score(passage: Passage, index: int, weights: Mapping[str, float], said: set[str]) -> float:
    """Score a sentence for a summary. `said` has the stems of the first sentence, which it should not repeat."""
    stems = set(keywords.stems_of(passage.text))
    if passage.role == "heading" or len(stems) < 4 or len(stems - said) < len(stems) / 2:
        return 0
    substance: float = sum(weights.get(stem, 0) for stem in stems) ** 0.5 / len(stems) ** 0.2
    has_cue_word = _CUE_WORDS.search(f"{passage.under} {passage.text}")
    is_fragment = passage.role == "item" or passage.text.endswith(":")
    spaced = passage.text.split()
    # A sentence that is full of paths and flags reads badly in a summary.
    substance *= (sum(word.strip(".,:;()").isalpha() for word in spaced) / len(spaced)) ** 2
    substance *= _CUE_WORD_WEIGHT if has_cue_word else 1
    substance *= _FRAGMENT_WEIGHT if is_fragment else 1
    return substance * (1 + 2 / (index + 2))  # Earlier sentences are preferred.


def _joined(texts: Sequence[str]) -> str:
    """Join passages into running text, adding the full stops that headings and list items lack."""
    stopped = [f"{text}." if text[-1:].isalnum() or text[-1:] in ")`'\"" else text for text in texts[:-1]]
    return re.sub(":$", "…", " ".join([*stopped, *texts[-1:]]).replace("。 ", "。"))


def _blocks(markdown: str) -> Iterator[Passage]:
    """Yield the paragraphs, list items, headings and lines of code of a text, with wrapped lines joined."""
    in_code, paragraph = False, None
    for raw in markdown.splitlines():
        line = " ".join(raw.split())
        in_code ^= is_fence(line)
        if paragraph and not in_code and _continues(paragraph.text, line):
            paragraph = paragraph._replace(text=f"{paragraph.text} {line}")
            continue
        if paragraph:
            yield paragraph
            paragraph = None
        if is_fence(line) or not line.strip("-=*_|: "):
            continue
        block = _block(line, in_code)
        if block.role in ("code", "heading"):
            yield block
        else:
            paragraph = block
    if paragraph:
        yield paragraph


def _continues(paragraph: str, line: str) -> bool:
    """Return whether a line continues a wrapped paragraph, rather than starting a new thought on its own line."""
    if not line or is_fence(line) or is_heading(line) or line[0] == "|" or _ITEM.match(line) or _LABEL.match(line):
        return False
    return len(paragraph) > (_WRAPPED_BEFORE_LOWER_CASE if line[0].islower() else _WRAPPED_BEFORE_CAPITAL)


def _block(line: str, in_code: bool) -> Passage:
    if in_code or line.startswith("|"):
        return Passage(line, "code")
    if is_heading(line) or (line.rstrip("*").endswith(":") and len(line) < 25):
        return Passage(lead(line), "heading")
    return Passage(lead(line), "item") if _ITEM.match(line) else Passage(line, "sentence")
