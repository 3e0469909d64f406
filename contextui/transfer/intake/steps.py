"""One record's part in an import."""

from dataclasses import dataclass, field

from contextui.errors import Action, Message, NextStep
from contextui.model.records import Fields, StoredRecord
from contextui.transfer.intake.incoming import Incoming

OVERWRITTEN = Message(
    "changed both here and in the source → the source's value; ",
    NextStep("{} keeps a text of yours", Action("conflicts")),
)
_BOOKKEEPING = frozenset(("updated_at", "touched_at", "closed_at", "position", "plan", "imported_from", "imported_as"))


@dataclass(slots=True)
class Step:
    source: Incoming
    uid: str
    state: StoredRecord | None
    """The record as it is here."""
    base: Fields
    """What the imports that are in force have brought."""
    wanted: Fields
    """What the source says now."""
    change: Fields = field(default_factory=dict)
    held: dict[str, str | None] = field(default_factory=dict)
    """Of a checkpoint that gains notes: the version of each, or None for the one that this import writes."""

    @property
    def is_new(self) -> bool:
        """Also true of a record whose import was undone."""
        return self.state is None or not self.state.live

    @property
    def wished_handle(self) -> str | None:
        return self.wanted.get("external_id") if self.source.handle is None else self.source.handle

    @property
    def age(self) -> int:
        """Below zero if the source's row is older than the base, and zero where times do not tell."""
        if "updated_at" not in self.wanted or "updated_at" not in self.base:
            return 0
        return int(self.wanted["updated_at"] - self.base["updated_at"])

    @property
    def overwritten(self) -> list[str]:
        """The fields that were changed both here and in the source, to different values."""
        if self.state is None or self.is_new:
            return []
        names = self.change.keys() - _BOOKKEEPING
        return sorted(name for name in names if self.state.get(name) not in (self.base.get(name), self.change[name]))
