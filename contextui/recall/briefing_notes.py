"""Chooses the notes that compete for a place in a briefing, and words their lines."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from itertools import accumulate, chain, islice, permutations, zip_longest

from contextui import markdown
from contextui.clock import ago, to_datetime
from contextui.core import authors, commits, drift, lasting, look_alikes, mentions, origins, reviews, scopes, usage
from contextui.core.actors import Actor
from contextui.core.lasting import Appraisal
from contextui.core.workspace import Workspace
from contextui.model.records import StoredIssue, StoredNote
from contextui.model.vocabulary import ADR_TAG, NORMAL, UNHELPFUL_TAG
from contextui.recall import formatting
from contextui.recall.briefing_candidates import (
    BEHIND,
    DEAD_ENDS,
    DECISIONS,
    ERRORS,
    FACTS,
    JUST_BELOW,
    MOST_USED,
    NAME_LENGTH,
    OTHER,
    PINNED,
    RECENT,
    RELEVANT,
    REMINDERS,
    URGENT,
    Candidate,
    Section,
    other_branch,
)
from contextui.recall.formatting import one_line
from contextui.recall.look_alikes import pairs_with
from contextui.store import briefing_queries, records, replay

_PRIORITY_WEIGHTS = (1.15, 1.05, 1.0, 0.6, 0.4)
"""A note's score is multiplied by one of these, for priorities from critical to lowest."""
_THIN_WEIGHT = 0.6
"""The score of a note with no clear sign of lasting value is multiplied by this, so that it waits for the others."""
_UNHELPFUL_WEIGHT = 0.4
_AGENT_PIN_WEIGHT = 0.95
"""Each pin of an agent scores this share of what a person's would in its place, compounded."""
_MIN_READS, _MIN_DEPENDENTS = 3, 2
"""A note with at least this many reads or dependents is a candidate, however old it is."""
_FULL_VALUE = 50
"""A note with this value score or more gets the full score of `MOST_USED`.

A note with less gets that score times `sqrt(value / _FULL_VALUE)`.
"""
_MAX_PINS = 1000
_MAX_SIFTED = 4000
"""Once this many notes have been read in search of lasting ones, only those with an outward sign of value are read."""
_MAX_PAGE = 500
_BYTES_PER_LINE = 300
_PROGRESS_SIFTED, _MAX_PROGRESS = 40, 4
_MAX_PER_STEP, _MAX_MATCHED_STEPS = 3, 3
_MATCHING_ALLOWANCE = 6000
"""Matching takes longer in a larger store, so the number of steps matched times that of records is at most this.

A store with more records is not searched for new look-alikes either, unless there is a task.
"""
_BEHIND_THRESHOLD = 0.35
"""The relevance at which a note that is not linked to a step is shown as being behind it."""
_MAX_FOLDED, _MIN_SERIES = 3, 4
_MAX_UNIMPORTED, _PATH_LENGTH = 3, 100
_ACTOR_LENGTH = 30

_SECTIONS_BY_KIND = {
    "decision": DECISIONS,
    "error": ERRORS,
    "reminder": REMINDERS,
    "fact": FACTS,
    "command": FACTS,
    "config": FACTS,
    "note": OTHER,
    "scratch": OTHER,
}


class NoteCandidates:
    """Makes candidate lines from the notes that a briefing could show.

    These are the notes that are current for the caller, except those that its client loads from files. With `since`,
    only notes saved from that time on are used.
    """

    def __init__(self, space: Workspace, since: int | None = None) -> None:
        self._space = space
        self._origins = briefing_queries.note_origins(space)
        self.loaded_by_client = _loaded_by_client(space, self._origins)
        hidden = [*scopes.hidden_rows(space), *self.loaded_by_client]
        self._eligible = briefing_queries.EligibleNotes(space, scopes.lookup_order(space), hidden, since)
        self.people = authors.People(space)
        self._key_conflicts = scopes.conflicting_ids(space)
        self._key_holders = dict(scopes.key_conflicts(space)) if self._key_conflicts else {}
        self._text_conflicts = replay.conflicted_records(space.store)
        self._unmerged_branches = commits.unmerged_branches(space)
        self._affordable_matches = _MATCHING_ALLOWANCE // max(records.approximate_count(space.store), 1)
        self._notes: dict[str, StoredNote] = {}
        self._drifted: set[str] = set()
        self._saved_again: set[str] = set()
        self._doubts: dict[str, str] = {}
        self._fixes: dict[str, mentions.Fix] = {}
        self._sponsors: dict[str, Actor] = {}
        self._appraisals: dict[str, Appraisal] = {}
        self._step_of: dict[str, str] = {}
        self._newer: dict[str, StoredNote] = {}
        self._older: dict[str, set[str]] = defaultdict(set)
        self._rivals: dict[str, dict[str, StoredNote]] = defaultdict(dict)
        """For each note, those that it may contradict without either replacing the other."""
        self._overridden = _overridden_rules(space, self._origins)
        self._texts: dict[tuple[str, Section], tuple[str, str | None]] = {}

    def counts(self) -> Counter[str]:
        """Count the notes that the briefing could show, as decisions and others."""
        decisions, others = self._eligible.count()
        return Counter(decision=decisions, note=others)

    def among(self, uids: list[str]) -> dict[str, StoredNote]:
        """Return the notes among `uids` that the briefing could show, by uid."""
        eligible = self._eligible.among(uids)
        return self._load_with_newer([uid for uid in uids if uid in eligible])

    def candidates(self, limit: int, steps: Mapping[str, float]) -> Iterator[Candidate]:
        """Yield about `limit` lines for each section. A note is yielded only for the first section that has it.

        `steps` has the scores of the plans and issues that come next, by id and in order.
        """
        values = self._most_used(limit // 4)
        by_section = self._uids_by_section(limit, list(steps), list(values))
        best_first = [uid for one_of_each in zip_longest(*by_section.values()) for uid in one_of_each if uid]
        notes = self._load_with_newer([*best_first, *values], compare=self._affordable_matches > 0)
        by_section[DECISIONS] += [uid for uid in values if notes[uid].kind == "decision"]
        usage_scores = {
            uid: MOST_USED.score(rank) * min(value.value / _FULL_VALUE, 1) ** 0.5
            for rank, (uid, value) in enumerate(values.items())
        }
        placed: set[str] = set()
        for section, uids in by_section.items():
            unplaced = [notes[uid] for uid in dict.fromkeys(uids) if uid not in placed]
            placed.update(uids)
            for note, score in self._scored(section, unplaced):
                if note.uid in values and section is not PINNED and UNHELPFUL_TAG not in note.tags:
                    score = max(score, usage_scores[note.uid] * _PRIORITY_WEIGHTS[max(note.priority, NORMAL)])
                if section is BEHIND:  # It must not take the room of its step.
                    score = min(score, steps[self._step_of[note.uid]] - JUST_BELOW)
                line = self.candidate(note, section, score)._replace(is_doubtful=self._is_doubtful(note, section))
                yield from self.with_newer(note, _with_value(line, values.get(note.uid)))

    def unimported(self) -> Iterator[Candidate]:
        """Yield a line that names the newest decision records that are not imported yet, if there are any."""
        if not self._origins:
            return
        from contextui.recall import imported_notes

        if paths := list(imported_notes.new_decision_records(self._space, self._origins))[-_MAX_UNIMPORTED:]:
            text = (
                f"Not imported yet, and may replace others: {', '.join(one_line(one, _PATH_LENGTH) for one in paths)}"
            )
            yield Candidate(DECISIONS, DECISIONS.weight + JUST_BELOW, None, "new decision record", text, has_age=True)

    def with_newer(self, note: StoredNote, line: Candidate) -> Iterator[Candidate]:
        """Yield a note's line, after the line of any newer note that may replace it, or of one that outranks it.

        The newer line names the older note, and takes its place unless that is pinned or a match for the task.
        """
        if not (newer := self._newer.get(note.uid)):
            yield line
            return
        section = line.section if line.section in (RELEVANT, BEHIND, RECENT) else _own_section(newer)
        if section is BEHIND:
            self._step_of.setdefault(newer.uid, self._step_of[note.uid])
        yield self.candidate(newer, section, line.score)
        if line.section is RELEVANT or note not in self._folded_into(newer):
            yield line._replace(score=line.score - JUST_BELOW)

    def candidate(self, note: StoredNote, section: Section, score: float) -> Candidate:
        """Return the line for a note that `among` or `candidates` has loaded."""
        if (note.uid, section) not in self._texts:  # A newer note is asked for once for each that it may replace.
            self._texts[note.uid, section] = self._worded(note, section)
        category = "decision" if note.kind == "decision" else "note"
        return Candidate(section, score, note.handle, category, *self._texts[note.uid, section], has_age=True)

    def newer(self, uid: str) -> StoredNote | None:
        """Return the note that may replace, or that outranks, one that `among` has loaded."""
        return self._newer.get(uid)

    def remarks(self, note: StoredNote, section: Section = RELEVANT) -> str:
        """Return what follows a loaded note's text: its age, and any reason to doubt it."""
        return f" ({', '.join([*self._origin(note, section), *self._caveats(note, section)])})"

    def _worded(self, note: StoredNote, section: Section) -> tuple[str, str | None]:
        """Return a note's line, and the shorter line to use if that does not fit."""
        suffix = self.remarks(note, section)
        if section is not RELEVANT:
            suffix += "".join(map(self._outdated, self._folded_into(note)))
        text = (formatting.full_text if note.pinned or section is URGENT else formatting.with_reason)(note) + suffix
        # Half of a rule would mislead, so a line is cut only where leaving it out would hide a match for the task.
        return text, formatting.opening(note) + suffix if section is RELEVANT else None

    def _load(self, uids: Collection[str]) -> dict[str, StoredNote]:
        """Return notes by uid, and look up what their lines must say about them."""
        if unread := {*uids} - self._notes.keys():
            space = self._space
            notes = StoredNote.among(records.where(space.store, "uid", *unread))
            self._notes |= {note.uid: note for note in notes}
            self._drifted |= drift.drifted(space, unread)
            self._saved_again |= reviews.saved_again(space, unread)
            self._doubts |= _doubts(space, notes)
            self._fixes |= mentions.fixes(space, [note for note in notes if note.kind == "error"])
            urgent = [note.uid for note in notes if note.priority < NORMAL and not note.pinned]
            self._sponsors |= authors.sponsors(space, urgent, "priority")
            unknown = [note.uid for note in notes if note.pinned and note.uid not in self._sponsors]
            self._sponsors |= authors.sponsors(space, unknown, "pinned")
        return {uid: self._notes[uid] for uid in uids}

    def _load_with_newer(self, uids: list[str], *, compare: bool = True) -> dict[str, StoredNote]:
        """Return notes by uid, and load their look-alikes, older and newer. Chatter replaces nothing."""
        by_age = pairs_with(self._space, list(dict.fromkeys(uids)), compare=compare)
        ranked = look_alikes.by_authority(self._space, by_age)
        overruled = dict.fromkeys(pair for pair, aged in zip(ranked, by_age, strict=True) if pair != aged)
        found = look_alikes.newest_by_older(ranked)
        holders = {uid: self._key_holders[uid] for uid in uids if uid in self._key_holders}
        eligible = self._eligible.among([*found, *found.values(), *holders.values()])
        notes = self._load({*uids, *eligible, *chain(*overruled)})
        for old, new in found.items():
            if {old, new} <= eligible and self.is_lasting(notes[new]) and not self._are_in_series(old, new):
                self._newer[old] = notes[new]
                if (new, old) not in overruled:
                    self._older[new].add(old)
        self._newer |= {uid: notes[holder] for uid, holder in holders.items() if holder in eligible}
        for first, second in overruled:
            self._rivals[second][first] = notes[first]
            if origins.is_written_rule(notes[first]) and self.is_lasting(notes[second]):
                self._rivals[first][second] = notes[second]
        self._find_loaded_rivals(by_age, eligible)
        return {uid: notes[uid] for uid in uids}

    def _find_loaded_rivals(self, pairs: Sequence[look_alikes.Pair], eligible: set[str]) -> None:
        """Note the look-alikes that get no line because the caller's client loads their files."""
        if self.loaded_by_client and (unshown := {*chain(*pairs)} - eligible):
            rows, notes = set(self.loaded_by_client), records.where(self._space.store, "uid", *unshown)
            loaded = {note.uid: note for note in StoredNote.among(notes) if note.n in rows}
            for uid, other in (both for pair in pairs for both in permutations(pair) if both[1] in loaded):
                self._rivals[uid][other] = loaded[other]

    def _are_in_series(self, *uids: str) -> bool:
        """Return whether notes follow a template that several share, such as one for each service's port."""
        return all(uid in self._appraisals and self._appraisals[uid].alike >= _MIN_SERIES for uid in uids)

    def _folded_into(self, newer: StoredNote) -> list[StoredNote]:
        """Return the older notes that a note's line names in place of their own lines."""
        olders = (self._notes[uid] for uid in self._older.get(newer.uid, ()))
        folded = [note for note in olders if not note.pinned and note.priority >= NORMAL and self.is_lasting(note)]
        if not newer.imported_from:  # One note does not speak for the other rules of a section.
            folded = [note for note in folded if ADR_TAG in note.tags or not origins.is_written_rule(note)]
        return sorted(folded, key=lambda note: -note.touched_at)[:_MAX_FOLDED]

    def _outdated(self, older: StoredNote) -> str:
        """Return the words that name an older note. Its dead end stays in view, since the newer note may repeat it."""
        failed = formatting.dead_end(older)
        name = f"[{older.handle}] “{formatting.first_line(older)}” ({self._age(older.touched_at)})"
        return f" · Possibly outdated: {name}" + (f", where this failed: {failed}" if failed else "")

    def _uids_by_section(self, limit: int, steps: Sequence[str], most_used: list[str]) -> dict[Section, list[str]]:
        """Return the uids of each section's notes, best first, with the sections in their order of precedence."""
        pinned = self._eligible.pinned(_MAX_PINS)
        self._sponsors |= authors.sponsors(self._space, pinned, "pinned")
        sifted = self._sift(limit)
        self._appraisals = {one.note.uid: one for one in sifted}
        best = lasting.ranked(sifted, self._space.now())
        self._step_of = self._behind(steps)
        worthy = [one.note for one in best if not one.is_routine]
        by_kind = defaultdict(list)
        for note in worthy:
            by_kind[note.kind].append(note.uid)
        facts = zip_longest(by_kind["fact"], by_kind["command"], by_kind["config"])
        urgent = sorted((note for note in worthy if note.priority < NORMAL), key=lambda note: note.priority)
        return {
            PINNED: sorted(pinned, key=self._is_sponsored_by_agent)[: 4 * limit],
            URGENT: [note.uid for note in urgent[: 2 * limit]],
            BEHIND: list(self._step_of)[: limit // 3],
            DECISIONS: by_kind["decision"][:limit],
            DEAD_ENDS: [note.uid for note in worthy if note.has_dead_end and note.kind != "decision"][:limit],
            ERRORS: by_kind["error"][: limit // 2],
            REMINDERS: by_kind["reminder"][:limit],
            FACTS: self._enough([uid for one_of_each in facts for uid in one_of_each if uid], limit),
            RECENT: self._recent_progress(best, max(limit // 5, _MAX_PROGRESS)),
            MOST_USED: [uid for uid in most_used if not self._is_routine(uid)],
            OTHER: self._enough([note.uid for note in worthy if _SECTIONS_BY_KIND.get(note.kind) is OTHER], limit),
        }

    def _enough(self, uids: list[str], limit: int) -> list[str]:
        """Return the first `limit` notes, or up to twice as many if they are short enough for that many to fit."""
        sizes = accumulate(len(self._appraisals[uid].note.opening) for uid in uids[: 2 * limit])
        return uids[: max(limit, sum(size <= limit * _BYTES_PER_LINE for size in sizes))]

    def _sift(self, limit: int) -> list[Appraisal]:
        """Read each kind's notes from the newest back, until `limit` of them are clearly worth a line."""
        eligible, is_person = self._eligible, cache(self.people.__contains__)
        read: dict[str, list[Appraisal]] = {kind: [] for kind in _SECTIONS_BY_KIND}
        unfinished, size = list(read), limit + limit // 2
        while unfinished and sum(map(len, read.values())) < _MAX_SIFTED:
            for kind in unfinished.copy():
                page = eligible.of_kind(kind, size, offset=len(read[kind]))
                read[kind] += [lasting.appraise(note, is_person(note.actor)) for note in page]
                if len(page) < size or lasting.count_solid(read[kind]) >= limit:
                    unfinished.remove(kind)
            size = max(size, min(2 * size, _MAX_PAGE))
        others = [*eligible.urgent(2 * limit), *eligible.with_dead_end(limit)]
        others += eligible.of_kind("progress", max(limit, _PROGRESS_SIFTED))
        for kind in unfinished:
            others += eligible.promising(kind, self.people.user, read[kind][-1].note.touched_at, 4 * limit)
        found = {one.note.uid: one for appraisals in read.values() for one in appraisals}
        return list(({note.uid: lasting.appraise(note, is_person(note.actor)) for note in others} | found).values())

    def _behind(self, steps: Sequence[str]) -> dict[str, str]:
        """Map the uid of each note behind one of these plans and issues to the id of the first that it is behind.

        These are the linked notes and, for the first few steps, the decisions and dead ends that match by words.
        """
        found = records.where(self._space.store, "handle", *steps)
        work = sorted((one for one in found if one.project == self._space.project), key=lambda x: steps.index(x.handle))
        notes = mentions.linked_notes(self._space, work)
        for issue in StoredIssue.among(work)[: min(self._affordable_matches, _MAX_MATCHED_STEPS)]:
            from contextui.recall.relevance import Query

            matches = Query(self._space, issue, load_model=False).best("lasting notes", _BEHIND_THRESHOLD)
            notes[issue.handle] += [
                note
                for note in sorted(StoredNote.among(match.record for match in matches), key=lambda x: -x.touched_at)
                if note.kind == "decision" or markdown.dead_end(note.fields)
            ]
        eligible = self._eligible.among([note.uid for some in notes.values() for note in some])
        step_of: dict[str, str] = {}
        for step, some in notes.items():
            for note in [one for one in some if one.uid in eligible and self.is_lasting(one)][:_MAX_PER_STEP]:
                step_of.setdefault(note.uid, step)
        return step_of

    def is_lasting(self, note: StoredNote) -> bool:
        """Return whether a note is knowledge rather than chatter. Call it after `candidates`."""
        is_passing = note.kind in ("progress", "scratch") and not note.what_failed
        return not (is_passing or self._is_routine(note.uid))

    def _is_routine(self, uid: str) -> bool:
        return uid in self._appraisals and self._appraisals[uid].is_routine

    def _recent_progress(self, appraisals: list[Appraisal], limit: int) -> list[str]:
        """Return the newest progress notes that say something, this branch's first, or else the very newest."""
        progress = [one for one in appraisals if one.note.kind == "progress" and not one.is_doubtful]
        progress.sort(key=lambda one: (one.note.branch != self._space.location.branch, -one.note.touched_at))
        return [one.note.uid for one in [one for one in progress if not one.is_routine][:limit] or progress[:1]]

    def _most_used(self, limit: int) -> dict[str, usage.Value]:
        """Return the value scores of up to `limit` often read or often depended-on notes, by uid, highest first."""
        uids = {
            *self._eligible.most_used("reads", _MIN_READS, limit),
            *self._eligible.most_used("dependents", _MIN_DEPENDENTS, limit),
        }
        return dict(list(usage.note_values(self._space, uids).items())[:limit]) if uids else {}

    def _scored(self, section: Section, notes: list[StoredNote]) -> Iterator[tuple[StoredNote, float]]:
        """Yield a section's notes with their scores. They come best first, except that people's go before agents'."""
        if section in (PINNED, URGENT):
            weight = 1.0
            for rank, note in enumerate(sorted(notes, key=lambda note: self._is_sponsored_by_agent(note.uid))):
                weight *= _AGENT_PIN_WEIGHT if self._is_sponsored_by_agent(note.uid) else 1
                yield note, section.score(rank) * weight
            return
        for rank, note in enumerate(notes):
            appraisal = self._appraisals.get(note.uid)
            is_thin = section not in (RECENT, BEHIND) and appraisal is not None and appraisal.points < lasting.SOLID
            weight = _PRIORITY_WEIGHTS[note.priority] * (_THIN_WEIGHT if is_thin or note.uid in self._fixes else 1)
            weight *= _UNHELPFUL_WEIGHT if UNHELPFUL_TAG in note.tags else 1
            yield note, 0 if section is MOST_USED else section.score(rank) * weight

    def _is_doubtful(self, note: StoredNote, section: Section) -> bool:
        one = None if section in (PINNED, MOST_USED) else self._appraisals.get(note.uid)
        return one is not None and one.is_doubtful

    def _is_sponsored_by_agent(self, uid: str) -> bool:
        """Return whether it was an agent that pinned a note or made it urgent, or that rewrote it since."""
        return uid not in self._sponsors or self._sponsors[uid] not in self.people

    def _origin(self, note: StoredNote, section: Section) -> Iterator[str]:
        """Yield a note's age, after its author where that matters."""
        if note.pinned or note.priority < NORMAL:
            sponsor = self._sponsors.get(note.uid, Actor(note.actor, note.actor))
            if sponsor not in self.people or sponsor.name != self.people.user:
                yield f"by {one_line(sponsor.name, _ACTOR_LENGTH)}"
        elif section is RECENT:
            yield one_line(note.actor, _ACTOR_LENGTH)
        yield self._age(note.touched_at)

    def _caveats(self, note: StoredNote, section: Section) -> Iterator[str]:
        if section is BEHIND and note.uid in self._step_of:
            yield f"for [{self._step_of[note.uid]}]"
        if (newer := self._newer.get(note.uid)) and note.uid in self._older[newer.uid]:
            yield f"may be outdated by [{newer.handle}]"
        for rival in islice(self._rivals[note.uid].values(), _MAX_FOLDED):
            yield f"may contradict [{rival.handle}]{self._standing(rival, note)}"
        yield from self._overridden.get(note.uid, ())
        if note.uid in self._saved_again:
            yield reviews.SAVED_AGAIN
        if fix := self._fixes.get(note.uid):
            yield f"fixed: {'its issue' if section is RELEVANT else f'[{fix.issue}]'} closed {self._age(fix.closed_at)}"
        if note.uid in self._drifted:
            yield "the code that it cites has changed"
        if doubt := self._doubts.get(note.uid):
            yield f"imported from {formatting.file_of(note)}, which {doubt}"
        if note.uid in self._key_conflicts:
            which = ", which is current" if note.uid in self._key_holders else ""
            yield f"conflicts with [{self._key_conflicts[note.uid]}]{which}"
        if note.uid in self._text_conflicts:
            yield "has a conflicting version"
        if note.branch and note.branch in self._unmerged_branches:
            yield f"on unmerged {one_line(note.branch, NAME_LENGTH)}"
        elif section is RECENT:
            yield from other_branch(self._space, note)
        if (appraisal := self._appraisals.get(note.uid)) and appraisal.repeats and not note.pinned:
            yield f"{appraisal.repeats:,}+ more like it"

    def _standing(self, rival: StoredNote, note: StoredNote) -> str:
        """Return the words that say whose word a note's rival is. A rule that gets no line is quoted."""
        if rival.n in self.loaded_by_client:
            doubt = _doubts(self._space, [rival]).get(rival.uid)
            line = formatting.quoted_rule(rival, note.body)
            return f" in {formatting.file_of(rival)}" + (f", which {doubt}" if doubt else f": {line}")
        if origins.is_written_rule(rival):
            return f" in {formatting.file_of(rival)}"
        if origins.is_written_rule(note):
            return f" by {one_line(rival.actor, _ACTOR_LENGTH)}"
        return ", which a person pinned"

    def _age(self, moment: int) -> str:
        return ago(to_datetime(moment), self._space.now())


def _loaded_by_client(space: Workspace, files: list[str]) -> list[int]:
    """Return the row numbers of the imported notes that the caller's client loads from their files."""
    if not files:
        return []
    from contextui.recall import imported_notes

    return imported_notes.loaded_by_client(space, files)


def _overridden_rules(space: Workspace, files: list[str]) -> dict[str, list[str]]:
    """Map the uid of each note that replaces rules which are still in their files to the words that say so."""
    if not files:
        return {}
    from contextui.recall import imported_notes

    return {uid: remarks[:_MAX_FOLDED] for uid, remarks in imported_notes.overridden_rules(space).items()}


def _doubts(space: Workspace, notes: list[StoredNote]) -> Mapping[str, str]:
    """Map the uid of each imported note whose Markdown file does not have its text to the reason."""
    if not (imported := [note for note in notes if note.imported_from]):
        return {}
    from contextui.recall import imported_notes

    return imported_notes.doubts(space, imported)


def _own_section(note: StoredNote) -> Section:
    if note.pinned or note.priority < NORMAL:
        return PINNED if note.pinned else URGENT
    return _SECTIONS_BY_KIND.get(note.kind, OTHER)


def _with_value(candidate: Candidate, value: usage.Value | None) -> Candidate:
    """Return the candidate with the note's value score added to its reason, or unchanged if `value` is None."""
    if value is None:
        return candidate
    reason = f"{candidate.section.reason}; its value is {value.value}: {', '.join(value.value_reasons)}"
    return candidate._replace(section=candidate.section._replace(reason=reason))
