"""A server's access keys.

Each key is a file named by the hash of its secret, so a running server sees new and revoked keys at once.
"""

import hashlib
import hmac
import json
import re
import secrets
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from contextui.clock import system_clock, to_datetime
from contextui.core.actors import SYSTEM
from contextui.errors import Action, Ambiguous, BadInput, Message, NextStep, NotFound, StoreError
from contextui.model.items import INTERNAL
from contextui.paths import SERVER_KEYS_DIR, write_atomically
from contextui.text import did_you_mean, quoted

PREFIX = "ctxui_"
PROJECT_NAME = r"[a-z0-9][a-z0-9_-]{0,59}"
"""The pattern of a served project's name. It is lower case, since some file systems ignore case."""
CHALLENGE_HEADER, PROOF_HEADER = "Contextui-Challenge", "Contextui-Proof"
_MAX_NAME_LENGTH = 60
_ID_LENGTH = 8


@dataclass(frozen=True)
class Key:
    """An access key to one project, without its secret."""

    id: str
    name: str
    project: str
    read_only: bool
    created_at: datetime
    digest: str = field(metadata=INTERNAL)


def create(home: Path, name: str, project: str, *, read_only: bool = False) -> tuple[Key, str]:
    """Create a key. Return it and its secret, which is not stored."""
    name, project = " ".join(name.split()), project.lower()
    if not 0 < len(name) <= _MAX_NAME_LENGTH or name == SYSTEM.name or not name.isprintable() or PREFIX in name:
        raise BadInput(f"Name the key for who will use it, in at most {_MAX_NAME_LENGTH} characters, and not “system”.")
    if not re.fullmatch(PROJECT_NAME, project):
        raise BadInput("A served project's name is up to 60 letters, digits, dashes and underscores, such as shop-api.")
    secret = PREFIX + secrets.token_hex(32)
    path = _path(home, _digest(secret))
    facts = {"name": name, "project": project, "read_only": read_only, "created_at": system_clock()}
    try:
        for folder in (home, path.parent.parent, path.parent):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically({path: json.dumps(facts).encode()})
    except OSError as error:
        raise StoreError(f"Cannot write to {path.parent}: {error.strerror}. Check that folder.") from None
    return _read(path), secret


def recognise(home: Path, secret: str) -> Key | None:
    """Return the key that has this secret, if there is one."""
    try:
        return _read(_path(home, _digest(secret)))
    except NotFound:
        return None


def id_of(secret: str) -> str:
    """Return the short id under which a key is listed. It does not reveal the secret."""
    return _digest(secret)[:_ID_LENGTH]


def challenge_for(secret: str) -> tuple[str, str]:
    """Return a challenge that does not reveal the key, and the proof that only a server with the key can give."""
    challenge = id_of(secret) + secrets.token_hex(16)
    return challenge, _proof(_digest(secret), challenge)


def prove(home: Path, challenge: str) -> str:
    """Answer a challenge with a proof for each key whose id starts the challenge, or with `none` if no key matches."""
    known = (path.stem for path in _folder(home).glob("*.json"))
    return " ".join(_proof(one, challenge) for one in known if one[:_ID_LENGTH] == challenge[:_ID_LENGTH]) or "none"


def listing(home: Path) -> list[Key]:
    found = []
    for path in _folder(home).glob("*.json"):
        with suppress(NotFound):
            found.append(_read(path))
    return sorted(found, key=lambda key: (key.project, key.created_at))


def revoke(home: Path, reference: str) -> Key:
    """Delete the key that has this id, name or secret."""
    known = listing(home)
    found = [key for key in known if reference == key.id or _digest(reference) == key.digest]
    if not (found := found or [key for key in known if key.name == reference]):
        if PREFIX in reference:
            raise NotFound(
                "That key is not in force here.", NextStep("{} shows those that are.", Action("keygen.list"))
            )
        hint = did_you_mean(reference, (key.name for key in known)) or NextStep(
            " {} shows them.", Action("keygen.list")
        )
        raise NotFound(Message(f"There is no key {quoted(reference)}.", hint))
    if len(found) > 1:
        listed = "; ".join(f"{key.id}, for {key.project}" for key in found)
        raise Ambiguous(f"Several keys are named {quoted(reference)}: {listed}. Use an id.")
    try:
        _path(home, found[0].digest).unlink(missing_ok=True)
    except OSError as error:
        raise StoreError(f"Cannot write to {_folder(home)}: {error.strerror}. The key still works.") from None
    return found[0]


def _digest(secret: str) -> str:
    """Hash a secret. Secrets are 256 random bits, so a slow hash would add no protection."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _proof(digest: str, challenge: str) -> str:
    return hmac.new(digest.encode(), challenge.encode(), "sha256").hexdigest()


def _folder(home: Path) -> Path:
    return home / SERVER_KEYS_DIR


def _path(home: Path, digest: str) -> Path:
    return _folder(home) / f"{digest}.json"


def _read(path: Path) -> Key:
    try:
        facts = json.loads(path.read_text(encoding="utf-8-sig"))
        created_at = to_datetime(facts["created_at"])
        return Key(path.stem[:_ID_LENGTH], facts["name"], facts["project"], facts["read_only"], created_at, path.stem)
    except FileNotFoundError:
        raise NotFound("That key has been revoked.") from None
    except (OSError, ValueError, TypeError, KeyError):
        raise StoreError(f"Cannot read {path}. Delete it, and make that key again.") from None
