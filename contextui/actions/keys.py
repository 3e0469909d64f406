"""Creating, listing, checking and revoking the HTTP server's keys."""

from contextui.sync.server_keys import (
    CHALLENGE_HEADER,
    PREFIX,
    PROOF_HEADER,
    Key,
    create,
    listing,
    prove,
    recognise,
    revoke,
)

__all__ = ["CHALLENGE_HEADER", "PREFIX", "PROOF_HEADER", "Key", "create", "listing", "prove", "recognise", "revoke"]
