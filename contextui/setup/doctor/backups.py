"""The check of the backups, and of what recoveries have set aside."""

import shlex
from collections.abc import Iterator

from contextui.errors import BadInput
from contextui.paths import DAMAGED_DIR, JOURNAL_BACKUPS
from contextui.settings import Settings
from contextui.setup.doctor.findings import Patient, Verdict, ok, warning
from contextui.setup.files import shown
from contextui.store import backups, recovery
from contextui.store.backups import backups_in
from contextui.store.connection import RECOVER
from contextui.store.database import Store
from contextui.text import counted

_SECONDS_FOR_A_DUE_ONE = 30


def copies(patient: Patient) -> Iterator[Verdict]:
    if patient.store:
        yield from _backups(patient.store)
    if recovery.replaced_stores(patient.home):
        folder = patient.home / DAMAGED_DIR
        yield warning(
            f"{shown(folder)} holds the files that a recovery replaced.",
            f"Once you miss nothing, run `rm -r {shlex.quote(str(folder))}`.",
        )


def _backups(store: Store) -> Iterator[Verdict]:
    settings = Settings(store.home)
    try:
        is_automatic = settings["backups.automatic"]
    except BadInput:  # Another check tells of that.
        return
    backups.run_automatic(store, settings, _SECONDS_FOR_A_DUE_ONE)
    surveys = {path: backups.inspect(store, path) for path in backups_in(store.home)}
    sound = {path: survey for path, survey in surveys.items() if survey and survey.operations}
    for path, survey in surveys.items():
        if survey is None:
            yield warning(f"{shown(path)} is damaged.", "Delete it.")
        elif survey.only_here and path.match(JOURNAL_BACKUPS):
            yield warning(
                f"{shown(path)} has {counted(survey.only_here, 'operation')} that the store lacks.",
                f"Run {RECOVER} to take them back, or delete that file.",
            )
    total = store.value("SELECT count(*) FROM operation")
    if sound:
        held = max(survey.operations - survey.only_here for survey in sound.values())
        told = f"{counted(len(sound), 'sound backup')}; the fullest has {held:,} of {counted(total, 'operation')}."
        told += "" if is_automatic else " Automatic ones are turned off."
        yield ok(told if held == total else f"{told} `contextui backup` copies them all now.")
    elif not total:
        yield ok("There is nothing to back up yet.")
    elif is_automatic:
        yield warning("No backup could be made.", f"See that {shown(store.backups)} is writable and has 50 MB free.")
    else:
        yield warning("There is no backup, and automatic ones are turned off.", "Run `contextui backup`.")
