"""The key for a server. One from the environment may be for another, so the server first proves that it has it."""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from urllib.parse import parse_qs, unquote, urlsplit

from contextui.errors import Action, NextStep, StoreError
from contextui.store import meta_keys
from contextui.store.database import Store
from contextui.sync.addresses import Address
from contextui.sync.hosting import keys
from contextui.sync.remote import RemoteError

_IN_URL, _SHARED_VARIABLE = "the remote's URL", "CONTEXTUI_KEY"


class ClientKey:
    def __init__(self, store: Store, address: Address) -> None:
        url = urlsplit(address.url)
        in_url = unquote(url.password or url.username or "") or parse_qs(url.query).get("key", [""])[0]
        variable = "CONTEXTUI_KEY_" + re.sub(r"\W", "_", address.name).upper()
        found = {_IN_URL: in_url} | {name: os.environ.get(name, "") for name in (variable, _SHARED_VARIABLE)}
        self.source = next((source for source, secret in found.items() if secret), _SHARED_VARIABLE)
        self.secret = found[self.source].strip()
        self._store, self._address = store, address
        self._server = f"{url.scheme}://{url.netloc.rpartition('@')[2]}".lower()
        self._owner_name = meta_keys.KEY_OWNER + keys.id_of(self.secret)
        self._confirmed_name = f"{meta_keys.KEY_CONFIRMED}{keys.id_of(self.secret)} {self._server}"
        self._proof = ""
        self.is_confirmed = self.source == _IN_URL or bool(store.get_meta(self._confirmed_name))
        """Whether it is known to be this server's."""

    def reserve(self) -> None:
        """A key that is set when a remote is added is meant for it, unless it was for an earlier one."""
        if self.secret:
            with self._store.transaction():
                self._store.set_meta(self._owner_name, self._store.get_meta(self._owner_name) or self._server)

    def challenge(self) -> dict[str, str]:
        """The headers that ask the server for proof."""
        challenge, self._proof = keys.challenge_for(self.secret)
        return {keys.CHALLENGE_HEADER: challenge}

    def check(self, headers: Mapping[str, str]) -> None:
        """Raise unless the key may be sent to the server that answered the challenge with these headers."""
        name = self._address.name
        if proofs := headers.get(keys.PROOF_HEADER):
            if self._proof not in proofs.split():
                raise RemoteError(
                    f"{name} does not have the key in {self.source}, so it was not sent. It is wrong, or was revoked, "
                    "or is for another server.",
                    NextStep("{} on the server makes one.", Action("keygen.create")),
                )
            return
        # A server of format 1 gives no proof, so only the user's own choice counts.
        is_chosen = self.source != _SHARED_VARIABLE or not self._address.resolved
        if (self._store.get_meta(self._owner_name) or (is_chosen and self._server)) != self._server:
            raise RemoteError(
                f"{name} cannot prove that the key in {self.source} is for it, so it was not sent. Upgrade "
                "contextui there, or remove the remote and add it again as https://KEY@HOST/projects/NAME."
            )

    def confirm(self) -> None:
        """The server has accepted the key."""
        if not self.is_confirmed:
            self.is_confirmed = True
            with suppress(StoreError), self._store.transaction(timeout=1, durable=False):
                self._store.set_meta(self._owner_name, self._server)
                self._store.set_meta(self._confirmed_name, "yes")
