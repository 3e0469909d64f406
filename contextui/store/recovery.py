"""Replacing the store with one made of every operation that can be read in it and in its backups."""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import BinaryIO

from contextui.clock import system_clock, to_datetime
from contextui.errors import BadInput, Conflict, NextStep, Option, StoreError
from contextui.model.records import StoredRecord
from contextui.model.vocabulary import RECORDS
from contextui.paths import DAMAGED_DIR, RECOVERY_DIR, RECOVERY_GATE_FILE, STORE_FILE, create_private
from contextui.store import erasure, health, replica, restoration, sqlite
from contextui.store.database import TIMEOUT_SECONDS, Store
from contextui.store.files import backups_in, connected, is_sound, plain_message, too_new_error
from contextui.store.migrations import MIGRATIONS
from contextui.store.reassembly import Reassembly
from contextui.store.salvage import DamagedStore
from contextui.text import lead, shorten

Progress = Callable[[str, int, int], None]

_NO_CHECKPOINT_ON_CLOSE = 1006

# Closing any descriptor of the store drops this process's locks on it, which is safe only once it is replaced.
_left_open: list[BinaryIO] = []


@dataclass(frozen=True)
class LostRecord:
    id: str
    title: str


@dataclass(frozen=True)
class Recovery:
    from_backups: int
    salvaged: int
    """The operations that only the damaged store had."""
    lost: int
    """The operations that are known to be lost."""
    restored: int
    """The records that had lost changes, and were brought back as the damaged store showed them."""
    lost_records: list[LostRecord]
    """Those that had lost changes and could not be brought back, as far as the damaged store still names them."""
    complete: bool
    """Whether the damaged store's journal was read to its end, and nothing is known to be lost."""
    newest_at: datetime | None
    set_aside: str | None


def recover(home: Path, others: Sequence[Path] = (), progress: Progress | None = None) -> Recovery:
    """The store is replaced in the last step, so a failure leaves it as it was. Writers are refused meanwhile."""
    for path in others:
        if not path.is_file():
            raise BadInput(f"There is no file {path}. Name a backup.")
    if not (others or backups_in(home) or replaced_stores(home) or (home / STORE_FILE).exists()):
        raise BadInput(f"{home} has no store and no backup.", NextStep("Name a backup with {}.", Option("from")))
    work = home / RECOVERY_DIR
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
        with _gate_closed(home):
            shutil.rmtree(work, ignore_errors=True)
            work.mkdir(mode=0o700)
            try:
                result = _recover(home, work, others, progress or (lambda *_: None))
            finally:
                shutil.rmtree(work, ignore_errors=True)
    except (OSError, sqlite.Error) as error:
        raise StoreError(
            f"Could not recover {home / STORE_FILE}: {getattr(error, 'strerror', None) or plain_message(error)}. "
            "Nothing is lost; see that its folder is writable and has room for two more copies, and try again."
        ) from error
    with closing(Store(home)) as store:
        erasure.finish(store)
    return result


def replaced_stores(home: Path) -> list[Path]:
    return sorted((home / DAMAGED_DIR).glob(f"*/{STORE_FILE}"), reverse=True)


def _recover(home: Path, work: Path, others: Sequence[Path], progress: Progress) -> Recovery:
    damaged = home / STORE_FILE
    # A backup's text was sound when it was copied, so it comes first. An interrupted recovery left its files aside.
    backups = [*sorted(backups_in(home), key=lambda path: (not is_sound(path, 1), -path.stat().st_mtime)), *others]
    sources = [*backups, *replaced_stores(home)[::-1], *filter(Path.exists, [damaged])]
    with closing(Store(work / "new")) as store, ExitStack() as stack:
        with store.transaction():
            whole, counts, last = Reassembly(store), [], None
            for number, path in enumerate(sources):
                progress(f"Reading {path.name}", number, len(sources) + 1)
                stack.close()
                wreck = stack.enter_context(_wreck_of(path, work / "copy"))
                if wreck.format > len(MIGRATIONS) and wreck.is_sound:
                    raise too_new_error(path, wreck.format, len(MIGRATIONS))
                counts.append(whole.add_operations(wreck))
                if path in others and "operation" in wreck.cut_short and not counts[-1]:
                    raise BadInput(f"{path} is not a backup of contextui's, or none of it can be read. Name another.")
                whole.add_local_tables(wreck, prevailing=path == damaged)
                last = wreck if path == damaged else None
            progress("Rebuilding", len(sources), len(sources) + 1)
            found = store.value("SELECT coalesce(max(n), 0) FROM operation")
            newest = store.value("SELECT max(at) FROM operation")
            before_last = replica.operations_before_last(home)
            lost = max(whole.finish(), before_last - found)
            restored, failed = restoration.restore(store, wreck) if len(sources) > len(backups) else ([], [])
            whole.remake_projects()
        if faults := health.integrity_faults(store):
            raise StoreError(
                f"The recovered store failed its check ({faults[0]}). Nothing was changed; check the disk."
            )
        lost_records = [_named(state) for state in failed if state.record in RECORDS]
        has_end = last is not None and ("operation" not in last.cut_short or 0 < before_last < len(whole.in_last_copy))
        is_complete = has_end and not (lost or restored or failed)
    while _left_open:
        _left_open.pop().close()
    aside = _swap(home, store.path)
    salvaged = sum(counts[len(backups) :])
    return Recovery(
        from_backups=sum(counts) - salvaged,
        salvaged=salvaged,
        lost=lost,
        restored=sum(state.record in RECORDS for state in restored),
        lost_records=lost_records,
        complete=is_complete,
        newest_at=newest and to_datetime(newest),
        set_aside=aside,
    )


def _named(state: StoredRecord) -> LostRecord:
    return LostRecord(state.handle, shorten(str(state.get("title") or lead(str(state.get("body"))))))


@contextmanager
def _gate_closed(home: Path) -> Iterator[None]:
    """While the gate's file exists, nobody opens the store or begins to write. Its lock keeps other recoveries out."""
    gate = home / RECOVERY_GATE_FILE
    was_interrupted = gate.exists()
    create_private(gate)
    with ExitStack() as stack:
        lock = stack.enter_context(connected(gate))
        with suppress(sqlite.DatabaseLockedError):
            lock.execute_simple("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
        if not (lock.in_transaction and gate.exists()):
            raise Conflict("Another process is recovering the store. Wait for it to finish.")
        try:
            _wait_for_the_writer(home / STORE_FILE)
            yield
            was_interrupted = False
        finally:
            if os.name == "nt":  # Where an open file cannot be deleted.
                stack.close()
            if not was_interrupted:
                gate.unlink(missing_ok=True)


def _wait_for_the_writer(path: Path) -> None:
    if not (path.exists() and path.stat().st_size):  # SQLite deletes the log of an empty file.
        return
    with connected(path, TIMEOUT_SECONDS) as connection:
        connection.db_config(_NO_CHECKPOINT_ON_CLOSE, 1)  # The files stay as they were found.
        try:
            connection.execute_simple("BEGIN IMMEDIATE; ROLLBACK")
        except sqlite.DatabaseLockedError:
            raise Conflict("Another process kept the store locked. Stop it, and try again.") from None
        except sqlite.Error:
            return  # Too damaged for anyone to write to.


@contextmanager
def _wreck_of(path: Path, folder: Path) -> Iterator[DamagedStore]:
    """The log is copied first: if it is applied to the file meanwhile, applying it again does no harm."""
    folder.mkdir(mode=0o700)
    try:
        for ending in ("-wal", "-journal"):
            with suppress(FileNotFoundError):
                shutil.copyfile(f"{path}{ending}", folder / f"{STORE_FILE}{ending}")
        with (folder / STORE_FILE).open("wb") as copy:
            _left_open.append(path.open("rb"))
            shutil.copyfileobj(_left_open[-1], copy)
        with closing(DamagedStore(folder / STORE_FILE)) as wreck:
            yield wreck
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _swap(home: Path, new: Path) -> str | None:
    """Those who have the old file open notice that it has moved, and SQLite then leaves the new one's log alone."""
    old, aside = home / STORE_FILE, None
    if old.exists():
        aside = home / DAMAGED_DIR / f"{to_datetime(system_clock()).astimezone():%Y%m%d-%H%M%S}-{os.urandom(2).hex()}"
        aside.parent.mkdir(mode=0o700, exist_ok=True)
        aside.mkdir(mode=0o700)
        with suppress(FileNotFoundError):
            shutil.copyfile(f"{old}-wal", aside / f"{STORE_FILE}-wal")
        old.rename(aside / STORE_FILE)
    for ending in ("-wal", "-shm"):
        Path(f"{old}{ending}").unlink(missing_ok=True)
    new.rename(old)
    return str(aside) if aside else None
