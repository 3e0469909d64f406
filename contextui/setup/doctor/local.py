"""Checks of the store, the settings and git."""

import os
import re
import shlex
from collections.abc import Iterator

from contextui.core import folders, projects
from contextui.core.workspace import Workspace
from contextui.errors import BadInput, StoreError
from contextui.git import worktree
from contextui.paths import STORE_FILE
from contextui.settings import Settings
from contextui.setup.doctor.findings import Patient, Verdict, broken, from_error, ok, warning
from contextui.setup.files import shown
from contextui.store import health, ingest, records
from contextui.store.connection import RECOVER
from contextui.text import counted

_OLDEST_GIT = (2, 31)  # For `rev-parse --path-format`.
_MOST_NAMED = 5
_REBUILD = "Run `contextui doctor --rebuild`."


def store(patient: Patient) -> Iterator[Verdict]:
    if patient.store is None:
        yield from_error(patient.store_fault)
        return
    megabytes = patient.store.path.stat().st_size / 1e6
    yield ok(f"{shown(patient.store.path)} is sound: format {patient.store.schema_version()}, {megabytes:.1f} MB.")


def permissions(patient: Patient) -> Iterator[Verdict]:
    home = patient.home
    paths = [path for path in (home, *sorted(home.glob(f"{STORE_FILE}*"))) if path.exists()]
    if locked := [str(path) for path in paths if not os.access(path, os.R_OK | os.W_OK)]:
        yield broken(f"You cannot write to {', '.join(locked)}.", f"Run `chmod u+rwX {shlex.join(locked)}`.")
    elif os.name != "nt" and len(paths) > 1 and home.stat().st_mode & 0o011 and paths[1].stat().st_mode & 0o066:
        yield warning("Other users can read the store.", f"Run `chmod go= {shlex.join(map(str, paths[:2]))}`.")
    elif len(paths) > 1:
        yield ok("You can write to the store, and nobody else can read it.")


def settings(patient: Patient) -> Iterator[Verdict]:
    chosen = Settings(patient.home)
    try:
        count = len(chosen.chosen)
    except BadInput as error:
        yield from_error(str(error))
    else:
        yield ok(f"{shown(chosen.path)} makes {counted(count, 'choice')}." if count else "All are at their defaults.")


def tables(patient: Patient) -> Iterator[Verdict]:
    if patient.store is None:
        return
    try:
        count = health.count_mismatched_records(patient.store)
    except (ValueError, StoreError):
        yield broken("Some records or changes cannot be read.", f"Run {RECOVER}.")
        return
    if count:
        yield broken(f"The tables differ from the journal in {counted(count, 'record')}.", _REBUILD)
    else:
        yield ok("The records match the journal.")
    for sentence in ingest.list_quarantined(patient.store, folders.find(patient.store, patient.location).project or ""):
        yield warning(sentence, "Each sync tries it again. Upgrade contextui, or ask its author to repeat the action.")


def index(patient: Patient) -> Iterator[Verdict]:
    if patient.store is None:
        yield warning("The word index was not checked.", "Mend the store first.")
        return
    try:
        faults = health.index_faults(patient.store)
    except StoreError as error:
        faults = [str(error.__cause__)]
    if faults:
        message = f"The word index does not match the records ({'; '.join(faults)}), so search can miss some."
        yield broken(message, _REBUILD)
    else:
        yield ok("The word index matches the records.")


def git(patient: Patient) -> Iterator[Verdict]:
    version, location = worktree.git_version(patient.directory), patient.location
    if version is None:
        yield warning("git is not on PATH, so worktrees do not share a project.", "Install git, or add it to PATH.")
    elif tuple(map(int, re.findall(r"\d+", version)[:2])) < _OLDEST_GIT:
        yield broken(f"git {version} is too old to say where a repository is.", "Install git 2.31 or later.")
    elif location.common_dir:
        yield ok(f"git {version}; {shown(patient.root)} is on {location.branch or 'a detached HEAD'}.")
    elif (patient.directory / ".git").exists():
        yield broken("git refuses this repository, so records get no branch.", "Run `git status` to see why.")
    else:
        yield ok(f"git {version}; this folder is in no repository.")


def project(patient: Patient) -> Iterator[Verdict]:
    if patient.store is None:
        return
    if found := records.get(patient.store, folders.find(patient.store, patient.location).project or ""):
        yield ok(f"This folder belongs to {found.get('title')} ({found.handle}).")
    else:
        fix = "Run `contextui init`, or save a note, to start one."
        if others := projects.listing(Workspace(patient.store, patient.directory)):
            names = ", ".join(one.name for one in others[:_MOST_NAMED]) + ", …" * (len(others) > _MOST_NAMED)
            fix += f" If the store has it already ({names}), run `contextui project link NAME` instead."
        yield warning("This folder has no project, so hooks do nothing here.", fix)
