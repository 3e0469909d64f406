"""The sample project's conversations with agents, which go straight into its index."""

from typing import NamedTuple

from contextui.actions import timeline
from contextui.clock import SECOND, parse_duration
from contextui.core.workspace import Workspace
from contextui.model.past import Turn, TurnKind
from contextui.recall.past import reading
from contextui.store import past_conversations
from contextui.store.past_conversations import TranscriptRow

REDIS, WEBHOOKS, CLAUDE_TODAY, CODEX_TODAY = "c52d80b6", "e8a417f9", "7f3e91c4", "019cd7a2"
"""The ids of the conversations that the rest of the story refers to."""

_PAUSE = 50 * SECOND


class _Conversation(NamedTuple):
    """`turns` has the turns that begin at each time ago, such as `3d`."""

    id: str
    client: str
    branch: str
    turns: dict[str, list[tuple[TurnKind, str]]]


_WHY_SIGNED_OUT = """Sessions live in Redis, and the deploy replaces its container without a volume. Each release \
therefore starts with no sessions at all.

There are two ways out:

1. **Keep Redis, and give it a volume.** That is a small change, but we would still run a stateful service for \
nothing but sessions.
2. **Drop Redis for signed tokens.** The API would hold no sessions, so a deploy could not lose any.

The cost of tokens is that one cannot be revoked before it expires, so they must be short-lived."""
_TOKEN_PLAN = """## Replace Redis sessions with JWTs

- Sign access tokens with ES256, valid for 15 minutes
- Rotate the refresh token on every use, and keep it for 30 days
- Remove Redis from the deployment"""
_CONVERSATIONS = [
    _Conversation(
        REDIS,
        "claude-code",
        "main",
        {
            "313h": [
                ("prompt", "Everyone is signed out after each deploy. Find out why, and what we can do about it."),
                ("reply", _WHY_SIGNED_OUT),
                ("prompt", "Drop Redis. The mobile app has to work offline anyway, so it needs tokens."),
                ("plan", _TOKEN_PLAN),
                ("edit", "shop/tokens.py"),
                ("edit", "shop/auth.py"),
                ("failure", "make test"),
                ("reply", "The tests need Postgres, which was not running. After `make db`, all 48 pass."),
                ("prompt", "Never put the customer's e-mail address in a token. They end up in the proxy's logs."),
                ("edit", "shop/tokens.py"),
                ("reply", "Tokens now hold only the customer's id and their expiry. Redis is gone."),
            ]
        },
    ),
    _Conversation(
        "4b9f06d3",
        "gemini",
        "main",
        {
            "265h": [
                ("prompt", "Lock an account after repeated failed sign-ins"),
                ("edit", "shop/lockout.py"),
                ("reply", "Five failures from one address now lock that address out."),
                ("prompt", "No, count per account. A whole office shares one address. And allow ten."),
                ("edit", "shop/lockout.py"),
                ("reply", "An account is locked after ten failures, wherever they come from."),
            ]
        },
    ),
    _Conversation(
        WEBHOOKS,
        "claude-code",
        "feature/payments",
        {
            "31h": [
                ("prompt", "Verify Stripe's signature on every webhook"),
                ("edit", "shop/signatures.py"),
                ("edit", "shop/webhooks.py"),
                ("failure", "make test"),
                ("reply", "Every check fails, because the JSON middleware re-encodes the body before we see it."),
                ("edit", "shop/webhooks.py"),
                (
                    "reply",
                    "`receive` now verifies the raw body before parsing it, and the tests pass.",
                ),
            ]
        },
    ),
    _Conversation(
        CODEX_TODAY,
        "codex",
        "feature/payments",
        {
            "220m": [
                ("prompt", "Are paid orders still fulfilled within a minute of the payment?"),
                ("reply", "Not always. Checkout renders the invoice PDF, which takes four seconds and can time out."),
            ],
            "210m": [("failure", "make test")],
            "200m": [("reply", "I suggest that a worker renders invoices after checkout. I have saved that decision.")],
        },
    ),
    _Conversation(
        CLAUDE_TODAY,
        "claude-code",
        "feature/payments",
        {
            "70m": [
                ("prompt", "Do the staging keys need rotating before the launch?"),
                ("reply", "Yes. You left a reminder to do that, and nothing says that it has been done."),
            ],
            "55m": [
                ("prompt", "Link to the rendered invoice PDF from the page after checkout"),
                ("reply", "The notes disagree on when the PDF is rendered, so it may not exist yet. Which is right?"),
            ],
            "15m": [
                ("prompt", "Leave that for now, and retry failed webhook deliveries."),
                ("edit", "shop/webhooks.py"),
                (
                    "reply",
                    "A fixed delay tripped the rate limit, so `retry_delay` now backs off exponentially.",
                ),
            ],
        },
    ),
]


def fill_index(space: Workspace, now: int) -> None:
    """Put the conversations in the sample's index, and read its commits."""
    with reading.opened(space, commits=False) as file, file.transaction():
        file.set_state(timeline.SAMPLE, 1)
        for one in _CONVERSATIONS:
            turns = [
                Turn(f"{ago} {index}", kind, now - parse_duration(ago) + index * _PAUSE, text)
                for ago, listed in one.turns.items()
                for index, (kind, text) in enumerate(listed)
            ]
            transcript = TranscriptRow("", one.client, str(space.root), True, now)
            number = past_conversations.add_turns(file, one.id, transcript, turns)
            past_conversations.set_branch(file, number, one.branch)
    reading.catch_up(space)
