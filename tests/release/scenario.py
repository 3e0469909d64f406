"""Two small repositories, and a scenario that fills their store with every type of record in every state."""

import json
import threading
from functools import partial
from http.server import HTTPServer
from pathlib import Path
from random import Random

from contextui.actions.workspace import Workspace
from contextui.hooks import clients
from contextui.model import vocabulary
from tests.cli.shell import Shell
from tests.notes.test_summary_endpoint import GOOD, Handler, completion
from tests.support import FakeClock, commit, git

SETTINGS = """\
# Chosen by hand.
theme = "nord"
hints = false
briefing.budget = 1500

[lifetimes]
scratch = "12h"

[threads]
stale_saves = 2

[keys]
save = "w"
"""
CACHE = "import time\n\nTTL = 900\nSIZE = 128\n"
PLAN = "- Card form\n- Webhook handler\n  - Verify the signature\n  - Retry\n\n## Success criteria\nOne charge."
PURGED = "swordfish"


class Stage(Shell):
    """The command line in `shop`, with a clock and ids that repeat. It keeps every reply.

    The kept stores name these repositories' commits, so those must not change.
    """

    def __init__(self, folder, monkeypatch):
        self.folder, self.shop, self.billing = folder, folder / "shop", folder / "billing"
        self.clock, self.random = FakeClock(), Random(8)
        self.monkeypatch = monkeypatch
        self.replies = []
        for role in ("AUTHOR", "COMMITTER"):
            monkeypatch.setenv(f"GIT_{role}_DATE", "2026-03-01T12:00:00Z")
        for repository in (self.shop, self.billing):
            repository.mkdir(parents=True)
            git(repository, "init", "-b", "main", "--object-format=sha1")
            commit(repository, f"Start {repository.name}", **{"cache.py": CACHE})
        for branch in ("try-redis", "try-queue", "try-polling"):
            git(self.shop, "switch", "-c", branch, "main")
            commit(self.shop, branch, **{f"{branch}.py": "pass\n"})
        git(self.shop, "switch", "main")
        monkeypatch.chdir(self.shop)
        monkeypatch.setattr(Workspace, "open", partial(Workspace.open, clock=self.clock, random=self.random))

    def __call__(self, words, *verbatim, **options):
        self.clock.advance("1s")
        code, out, err = self.run(f"--json {words}", *verbatim, **options)
        assert code == 0, f"`{words}` failed: {err}"
        reply = json.loads(out)
        self.replies.append((words, reply))
        return reply

    def each_line(self, lines):
        for line in lines.strip().splitlines():
            self(line.strip())


def fill(stage, home):
    home.mkdir(exist_ok=True)
    (home / "config.toml").write_text(SETTINGS)
    stage("project edit --description 'A web shop' --prefix SHOP")
    _threads(stage)
    _notes(stage)
    _work(stage)
    _sessions_and_checkpoints(stage)
    _branches(stage)
    _another_machine(stage)
    _summaries(stage, home)
    _history(stage)
    stage.each_line("""
        save 'Invoices are retried like webhooks' --key invoices --kind decision -C ../billing --caused-by CAUSE
        issue create 'Send invoices' -C ../billing
        thread open 'Is the queue durable?'
        thread open 'Watch the error rate' --watch
        claim 'Verify the signature' --actor agent
        claim 'The release notes' --ttl 1h
    """.replace("CAUSE", stage("show webhook-retry")["id"]))  # fmt: skip


def _threads(stage):
    stage.each_line("""
        thread open 'Should refunds be partial?'
        thread open 'Watch for duplicate events' --watch
        thread open 'Do we need a second region?'
        thread archive 'Do we need a second region?'
        thread open 'How long does Stripe retry?'
        save 'A scratch note that has expired' --kind scratch --key expired
    """)
    stage.clock.advance("20d")


def _notes(stage):
    for number, kind in enumerate(vocabulary.NOTE_KINDS):
        priority = vocabulary.PRIORITIES[number % len(vocabulary.PRIORITIES)]
        action = vocabulary.ACTION_TYPES[number % len(vocabulary.ACTION_TYPES)]
        stage(f"save 'A note of the kind {kind}' --kind {kind} --priority {priority} --action-type {action}")
    stage("save --key awkward --tag 'two words' --pin", "# Łódź 库存 🚀\n\n[bold] \x1b[31m `list[int]` 'a' \"b\" \\")
    stage.each_line("""
        save 'Stripe retries for three days' --key window --kind fact --closes 'How long does Stripe retry?'
        edit 'How long does Stripe retry?' --answer 'Three days'
        save 'Retry after a fixed delay' --key fixed-delay --kind decision --tag stripe
        save 'Access tokens last 15 minutes' --key tokens --tag auth --ttl 90d
        save 'Logs are kept for a month' --key logs
        save 'Logs are kept for a month' --key retention
        save 'Deploys are on Tuesdays' --key deploy-day --actor agent
        inbox list
        similar --dismiss window tokens
        similar
        save 'The cache holds 128 entries' --key size --file cache.py:4
    """)
    stage(
        "save 'Back off exponentially' --key webhook-retry --kind decision --tag stripe --supersedes fixed-delay "
        "--caused-by window --worked Jitter --failed 'A fixed delay' --rationale 'The rate limit' --source Logs "
        "--channel payments --metadata '{\"ticket\": 12}'"
    )
    for seconds, key in ((300, "confirmed"), (600, "drifted")):
        Path("cache.py").write_text(CACHE.replace("900", str(seconds)))
        stage(f"save 'Entries live for {seconds} seconds' --key {key} --file cache.py:3")
    Path("cache.py").write_text(CACHE)
    stage("confirm confirmed")


def _work(stage):
    stage("plan create Payments --tag stripe --body", PLAN)
    for status in ("draft", "completed", "cancelled"):
        stage(f"plan create 'A {status} plan' --status {status}")
    for number, status in enumerate(vocabulary.ISSUE_STATUSES):
        sort = vocabulary.ISSUE_TYPES[number % len(vocabulary.ISSUE_TYPES)]
        stage(f"issue create 'An issue that is {status}' --status {status} --type {sort}")
    stage.each_line("""
        issue close 'Card form' --reason Shipped
        issue create Refunds --description Why --details How --priority high --tag stripe --metadata '{"points": 3}'
        issue link Refunds --blocked-by Retry --related 'Card form' --discovered-from 'Verify the signature'
        edit 'An issue that is backlog' --assignee agent
        comment Refunds 'Partial refunds can wait'
        issue clone Refunds --title 'Give money back'
        issue duplicate 'Give money back' Refunds
    """)
    row = {"id": "bd-7", "title": "From beads", "status": "open", "created_at": "2026-01-05T09:00:00Z"}
    stage("import beads -", stdin=json.dumps(row))
    stage("import beads - -C ../billing", stdin=json.dumps(row))
    stage("issue status 'An issue that is deferred' deferred --until 2099-01-01")


def _sessions_and_checkpoints(stage):
    Path("cache.py").write_text(CACHE + "LOCKED = True\n")
    stage.each_line("""
        session start spike --description 'A first look'
        save 'Only for this session' --key aside --scope session
        wrap-up 'The spike is done' --remaining 'Write it up'
        session start finished
        session end
        checkpoint create pre-refactor --tag stripe --tag auth --summary 'It works' --remaining Refunds --notes Mind
        checkpoint split pre-refactor --part stripe-work=tag:stripe --part sign-in=tag:auth
        checkpoint add stripe-work window
        edit tokens --body 'Access tokens last an hour'
        brief --actor agent
        session start review --actor agent
        save 'The review found nothing' --actor agent
    """)
    Path("cache.py").write_text(CACHE)
    stage.monkeypatch.setattr(clients, "read_payload", lambda _: clients.Payload({"session_id": "one"}))
    stage.text("hook session-start --actor agent")
    stage.text("hook pre-compact --actor agent")


def _branches(stage):
    stage("save 'Sessions are cached in memory' --key cache")
    for name in ("try-redis", "try-queue", "try-polling"):
        git(stage.shop, "switch", name)
        stage(f"branch start {name} --description 'An experiment'")
        stage(f"save 'Sessions are cached as in {name}' --key cache")
    git(stage.shop, "switch", "main")
    stage.each_line("""
        save 'Sessions are cached on disk' --key cache
        branch merge try-queue
        branch abandon try-polling --reason 'Too slow'
    """)


def _another_machine(stage):
    """Sync with a machine that changes the same text and uses the same key as this one."""
    stage("save 'Prices are in cents' --key prices")
    there, back = stage.folder / "there.jsonl", stage.folder / "back.jsonl"
    stage("export -o", there)
    with stage.monkeypatch.context() as patch:
        patch.setenv("CONTEXTUI_HOME", str(stage.folder / "other-store"))
        patch.setenv("CONTEXTUI_ACTOR", "teammate")
        stage("import contextui", there)
        stage("edit prices --body 'Prices are decimals'")
        stage("save 'Deploy on Mondays' --key deploy")
        stage("export -o", back)
        stage("save 'A note whose import is undone'")
        stage("export --force -o", there)
    stage("edit prices --body 'Prices are in minor units'")
    stage("save 'Deploy on Fridays' --key deploy")
    stage("import contextui", back)
    stage("import contextui", there)
    stage("undo")


def _summaries(stage, home):
    """Have a mock model on loopback write summaries."""
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.answer = [], lambda _: completion(GOOD)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        stage(f"config set summaries.url http://127.0.0.1:{server.server_port}/v1")
        stage("config set summaries.model small")
        stage("index")
        server.shutdown()
    (home / "config.toml").write_text(SETTINGS)


def _history(stage):
    stage.each_line(f"""
        edit window --append 'It gives up after that'
        checkpoint create everything
        save 'A note that is deleted' --key deleted
        delete deleted
        save 'The password is {PURGED}' --key leaked
        purge leaked --yes
        save 'A note whose making is undone'
        undo
        tag window --add redone
        undo
        redo
        tag size --add undo-me --actor agent
    """)
