"""A sample project: three weeks of work on a shop's API, by a person and two agents."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from random import Random
from typing import Unpack

from contextui.actions import demo_conversations, hooks
from contextui.clock import DAY, SECOND, Clock, parse_duration, system_clock
from contextui.core import (
    checkpoints,
    claims,
    comments,
    edits,
    history,
    issues,
    notes,
    plans,
    projects,
    references,
    reviews,
    sessions,
    threads,
    usage,
)
from contextui.core.actors import Actor
from contextui.core.workspace import Workspace
from contextui.git import commits
from contextui.model.items import NoteOptions
from contextui.model.past import conversation_source
from contextui.recall import look_alikes
from contextui.settings import Settings
from contextui.store.database import Store

_PERSON = "you"
_CONVERSATIONS = {"claude-code": demo_conversations.CLAUDE_TODAY, "codex": demo_conversations.CODEX_TODAY}
_HOOK_BYTES = 10_000
_FAILED_TEST = (
    "FAILED test_webhooks.py: could not verify the signature. "
    "The check failed after the JSON middleware re-encoded the request body."
)
_PAYMENTS = """Take card payments through Stripe, and send an invoice for each.

- [x] Card form
- Webhook handler
  - [x] Verify signatures
  - Retry failed deliveries
  - Ignore duplicate events
- Invoice PDF
- Refunds

## Success criteria

A paid order is fulfilled exactly once, even when Stripe sends its event twice.
"""
_SIGN_IN = "- [x] Password reset by e-mail\n- [x] Rotate refresh tokens\n- [x] Lock out after ten failures\n"
_AUTH = """ACCESS_MINUTES = 15


def read_token(token):
    return jwt.decode(
        token,
        PUBLIC_KEY,
        algorithms=["ES256"],
        leeway=30,
    )
"""
_WEBHOOKS = """MAX_TRIES = 5


async def receive(request):
    body = await request.body()
    verify(body, request.headers["Stripe-Signature"])
    return await deliver(json.loads(body))


def retry_delay(attempt):
    if attempt >= MAX_TRIES:
        raise GiveUp("failed_events")
    return 2**attempt + random.random()
"""
_CHATTER = (
    "Reading the invoice template now.",
    "Ran the tests, all green.",
    "Let me check the PDF library.",
    "Looked at the order model.",
    "Ran the linter again.",
    "Okay, moving on to the next step.",
)


@contextmanager
def sample_project(clock: Clock = system_clock) -> Iterator[Workspace]:
    """Create the sample in a temporary store and repository, and provide its workspace. Its ids never vary."""
    with tempfile.TemporaryDirectory(prefix="contextui-demo-", ignore_cleanup_errors=True) as folder:
        story = _Story(Path(folder).resolve(), clock())
        try:
            for chapter in (_sign_in, _backlog, _payments, _second_thoughts, _today):
                chapter(story)
            demo_conversations.fill_index(story.at("1m"), story.end)
            story.store.clock = clock
            yield Workspace(story.store, story.root, actor=_PERSON)
        finally:
            story.store.close()


class _Story:
    """The sample's store and repository, with a clock that can be set back to write their history."""

    def __init__(self, folder: Path, end: int) -> None:
        self.root = folder / "shop-api"
        self.end = self._moment = end
        self.store = Store(folder / "store", clock=self._tick, random=Random(7))
        Settings(self.store.home).set("history.conversations", "false")  # The user's transcripts are not its own.

    def _tick(self) -> int:
        self._moment += 1
        return self._moment

    def at(self, ago: str, actor: str = _PERSON) -> Workspace:
        """Set the clock to a time `ago`, such as `3d`, and return a workspace for the actor."""
        self._moment = self.end - parse_duration(ago) - 1_000_000
        run = Actor(actor, f"{actor}/{parse_duration(ago) // DAY}")  # An agent runs once a day.
        return Workspace(self.store, self.root, actor=actor if actor == _PERSON else run)

    def commit(self, ago: str, branch: str, message: str, files: dict[str, str]) -> None:
        commits.create_demo_commit(
            self.root, branch, message, files, (self.end - parse_duration(ago)) // SECOND, _PERSON
        )

    def reads(self, ago: str, actor: str, *keys: str) -> Workspace:
        """Like `at`, for an actor who first reads the notes with these keys."""
        space = self.at(ago, actor)
        usage.record_read(space, [note.uid for note in references.show(space, keys)])
        return space

    def briefs(self, ago: str, actor: str) -> None:
        """Start an agent's conversation. A briefing has all of so few notes, so only later ones come up unasked."""
        hooks.start_conversation(self.at(ago, actor), _CONVERSATIONS[actor], "nothing", _HOOK_BYTES, only_once=False)

    def prompts(self, ago: str, actor: str, prompt: str) -> None:
        """Run the hook of a prompt. It finds notes by their words, since the sample's store has no search model."""
        hooks.at_prompt(self.at(ago, actor), _CONVERSATIONS[actor], prompt, _HOOK_BYTES)


def _save(space: Workspace, body: str, **options: Unpack[NoteOptions]) -> None:
    """Save a note without looking for hints, which takes time and which nobody would read."""
    notes.write_drafts(space, [notes.draft(space, {"body": body, **options})])


def _sign_in(story: _Story) -> None:
    story.commit("22d", "main", "Start the API", {"shop/auth.py": _AUTH})
    you = story.at("21d")
    projects.update(you, description="The HTTP API behind the shop.")
    _save(you, "Money is whole cents, never a float.", key="money", kind="fact", priority="critical", pinned=True)
    _save(you, "Run the tests with `make test`\n\nThey need Postgres: `make db`.", key="test", kind="command")
    threads.open_thread(you, "Do we need sign-in with Apple?")
    plans.create_plan(you, "Sign-in", _SIGN_IN)
    agent = story.reads("19d", "claude-code", "money", "test")
    _save(agent, "Keep sessions in Redis.", key="sessions-v1", kind="decision", tags=["auth"])
    story.commit("13d", "main", "Replace Redis sessions with JWTs", {"shop/tokens.py": "REFRESH_DAYS = 30\n"})
    _save(
        story.reads("12d", "claude-code", "sessions-v1", "test"),
        "Sign in with short-lived JWTs\n\nAccess tokens last 15 minutes; refresh tokens rotate on every use.",
        key="sessions",
        kind="decision",
        tags=["auth"],
        rationale="The mobile app works offline, and Redis was our only stateful service.",
        what_failed="Sessions in Redis: every deploy signed everyone out.",
        files=["shop/auth.py:1"],
        supersedes=["sessions-v1"],
        source=conversation_source(demo_conversations.REDIS),
    )
    story.commit("11d", "main", "Lock out after ten failures", {"shop/lockout.py": "MAX_FAILURES = 10\n"})
    story.commit("10d", "main", "Deploy sign-in to staging", {"deploy/staging.env": "SIGN_IN=on\n"})
    agent = story.reads("9d", "codex", "sessions", "test")
    _save(
        agent,
        "Tokens allow 30 seconds of clock skew.",
        key="jwt-leeway",
        kind="config",
        tags=["auth"],
        files=["shop/auth.py::read_token"],
        caused_by="sessions",
    )
    _save(agent, "Sign-in is finished and deployed to staging.", kind="progress", tags=["auth"], caused_by="sessions")
    checkpoints.create_checkpoint(agent, "auth-done", status="completed", remaining=["Write the sign-in guide"])


def _backlog(story: _Story) -> None:
    you = story.at("8d")
    epic = issues.create_issue(you, "Faster catalogue", type="epic", description="Get `/products` under 100 ms.").id
    issues.create_issue(you, "Index products by category", parent=epic, status="closed")
    issues.create_issue(you, "Cache the price list", parent=epic, tags=["db"], assignee="claude-code")
    rounding = issues.create_issue(
        story.at("190h", "codex"),
        "Cart total is a cent off with coupons",
        type="bug",
        priority="high",
        description="A 15% coupon is rounded on each line, then again on the total.\n\nRound once, in `Cart.total`.",
        assignee="codex",
    ).id
    comments.add(story.at("188h"), [rounding], "Round half to even, as the accounts do. Leave paid orders alone.")
    comments.add(story.at("186h", "codex"), [rounding], "Reproduced with three items at 9.99. It affects 41 orders.")
    issues.create_issue(story.at("180h"), "Upgrade to Postgres 17", type="chore", priority="low", tags=["db"])
    you = story.at("175h")
    issues.create_issue(you, "Two buyers can both check out the last item in stock", type="bug", assignee="codex")
    issues.create_issue(you, "Let customers change the delivery address until the order is packed", type="feature")
    issues.create_issue(you, "Return 429 with Retry-After when sign-in is locked", status="closed", tags=["auth"])


def _payments(story: _Story) -> None:
    files = {"shop/webhooks.py": _WEBHOOKS, "shop/client.py": 'API_VERSION = "2025-09-30"\n'}
    files["shop/auth.py"] = "import jwt\n\n" + _AUTH.replace("leeway=30", "leeway=5")  # `jwt-leeway` drifts.
    story.commit("7d", "feature/payments", "Add the webhook handler", files)
    you = story.at("6d")
    plans.create_plan(you, "Payments", _PAYMENTS, tags=["stripe"])
    issues.link(you, "Refunds", "blocked_by", ["Ignore duplicate events"])
    _save(you, "Orders are soft-deleted, for the auditors.", key="soft-delete", kind="decision", tags=["db"])
    _save(you, "Never run migrations on deploy; run them by hand first.", key="migrations", kind="decision")
    agent = story.reads("4d", "claude-code", "money", "test", "soft-delete")
    _save(agent, "Stripe's API version is pinned in client.py.", key="api-version", kind="fact", tags=["stripe"])
    _save(
        agent,
        "Invoice PDFs are rendered during checkout.",
        kind="decision",
        tags=["invoices"],
        rationale="The receipt page can link to the file at once.",
    )
    question = threads.open_thread(agent, "Should the payment routes be rate-limited?").id
    comments.add(agent, [question], "One address tried 900 cards on staging. I suggest 60 requests a minute for each.")
    you = story.at("3d")
    threads.open_thread(you, "Who gets the invoice on a gift order?")
    reviews.mark(you, reviews.unreviewed(you))
    agent = story.at("2d", "codex")
    notes.write_drafts(agent, [notes.draft(agent, {"body": line}) for line in _CHATTER])
    story.commit("30h", "feature/payments", "Verify Stripe's signatures", {"shop/signatures.py": "TOLERANCE = 300\n"})
    story.briefs("25h", "codex")
    agent = story.reads("1d", "claude-code", "money", "test", "api-version")
    _save(
        agent,
        "Verify the signature before parsing the body\n\nThe JSON middleware re-encodes it, so every check failed.",
        key="raw-body",
        kind="error",
        tags=["stripe", "webhooks"],
        what_worked="Reading `await request.body()` first.",
        files=["shop/webhooks.py::receive"],
        source=conversation_source(demo_conversations.WEBHOOKS),
    )
    _save(
        agent,
        "An order must be fulfilled within a minute of its payment.",
        key="fulfil-time",
        kind="fact",
        tags=["webhooks"],
        files=["shop/webhooks.py"],
    )
    threads.open_thread(agent, "Duplicate events on staging", watch=True)
    story.briefs("6h", "claude-code")
    _save(
        story.at("5h"),
        "Rotate the staging keys before the launch.",
        kind="reminder",
        tags=["stripe"],
        caused_by="raw-body",
    )


def _second_thoughts(story: _Story) -> None:
    """Write a reversal and a pin that contradicts the person's rule, and compare them so that the Inbox has both."""
    story.prompts("220m", "codex", "Are paid orders still fulfilled within a minute of the payment?")
    hooks.at_failure(story.at("210m", "codex"), _CONVERSATIONS["codex"], "", "make test", _FAILED_TEST, _HOOK_BYTES)
    _save(
        story.at("200m", "codex"),
        "Invoice PDFs are rendered by a worker, after checkout.",
        kind="decision",
        tags=["invoices"],
        rationale="Rendering takes four seconds, and checkout timed out.",
        source=conversation_source(demo_conversations.CODEX_TODAY),
    )
    agent = story.at("190m", "codex")
    _save(agent, "Always run migrations on deploy.", kind="decision", pinned=True)
    look_alikes.compare_waiting(agent, limit=2)
    checkpoints.create_checkpoint(story.at("3h"), "pre-refactor", summary="Signatures verify. Retries are next.")


def _today(story: _Story) -> None:
    you = story.at("3h")
    sessions.start(you, "payments-webhooks")
    history.mark_seen(you, history.log(you, 1)[0])
    story.prompts("70m", "claude-code", "Do the staging keys need rotating before the launch?")
    hooks.start_subagent(story.at("65m", "claude-code"), _CONVERSATIONS["claude-code"], "a41b07e", keeps_briefing=True)
    story.prompts("55m", "claude-code", "Link to the rendered invoice PDF from the page after checkout")
    agent = story.reads("50m", "claude-code", "raw-body", "fulfil-time")
    edits.edit(agent, "raw-body", append="\nThe same goes for the refund endpoint.")
    edits.edit(story.at("40m", "claude-code"), "api-version", {"body": "Stripe's API version is set per request."})
    agent = story.at("12m", "claude-code")
    _save(
        agent,
        "Back off exponentially, five tries\n\nWait 1, 2, 4, 8 and 16 seconds, with jitter. "
        "After that the event goes to the `failed_events` table.",
        key="webhook-retry",
        kind="decision",
        priority="high",
        tags=["stripe", "webhooks"],
        what_failed="A fixed delay, which tripped the rate limit.",
        files=["shop/webhooks.py::retry_delay"],
        caused_by="fulfil-time",
    )
    claims.claim(agent, "Retry failed deliveries")
