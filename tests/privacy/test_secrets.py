import pytest

from contextui.actions import transfer
from contextui.core.secrets import mask
from tests.support import commit, files_holding, found, told

RANDOM = "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7bC0eF3hJ6"
TOKEN = "ghp" + "_" + RANDOM
BEGIN, END = (f"-----{edge} RSA PRIVATE" + " KEY-----" for edge in ("BEGIN", "END"))


@pytest.mark.parametrize(
    "secret",
    [
        TOKEN,
        "github" + "_pat_" + RANDOM,
        "glpat" + "-" + RANDOM,
        "sk" + "-ant-api03-" + RANDOM,
        "sk" + "_live_" + RANDOM,
        "AKIA" + RANDOM[:16].upper(),
        "AIza" + RANDOM[:35],
        "xox" + "b-1234567890-" + RANDOM,
        "npm" + "_" + RANDOM,
        "eyJ" + RANDOM + ".eyJ" + RANDOM + "." + RANDOM,
        f"{BEGIN}\n{RANDOM}\n{END}",
        f"{BEGIN}\n{RANDOM}\n{RANDOM}",
    ],
    ids=lambda secret: secret[:6],
)
def test_known_shapes_are_masked(secret):
    assert mask(f"use `{secret}` here") == ("use `[secret]` here", 1)


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("postgres://u:{}@h/db?as=a@b", "pw"),
        ("redis://:{}@h", "p@ss#w?rd"),
        ("https://u:{}@[::1]/", "%40encoded"),
        ('{{"authorization": "Bearer {}"}}', RANDOM),
        ("aws_secret_access_key = {}", RANDOM + "abcd"),
        ("escaped\\n{}", TOKEN),
        ("token%3D{}", TOKEN),
    ],
    ids=range(7),
)
def test_what_surrounds_a_secret_stays(template, secret):
    assert mask(template.format(secret)) == (template.format("[secret]"), 1)


@pytest.mark.parametrize(
    "text",
    [
        "9fceb02d0ae598e95dc970b74767f19372d61af8 123e4567-e89b-12d3-a456-426614174000",
        'API_KEY = os.environ["API_KEY"]',
        "postgres://u:${PASSWORD}@h postgres://u:<password>@h postgres://u:%s@h postgres://u:[secret]@h",
        "ssh://git@host:22/repo http://localhost:8080/@scope/name http://host:80?to=a@b.example",
        '{"url":"http://host:80","mail":"a@b.example"}',
        "docker://alpine:3.19@sha256:abcdef",
        "task-0123456789abcdef0123456789 disk_test_withAVeryLongName1 laughs_AtVeryLongCamelCaseNames",
        "sk-learn-is-a-library-for-python xoxb-your-token-here",
        "Authorization: Bearer $TOKEN",
        f"The file begins with {BEGIN} and so on.",
    ],
    ids=range(10),
)
def test_what_only_resembles_a_secret_is_left_alone(text):
    assert mask(text) == (text, 0)


@pytest.mark.parametrize("value", ["foo-bar", "foo_bar_test", "change-me", "some.dummy.value"])
def test_a_password_made_of_placeholder_words_is_left_alone(value):
    assert mask(f'password = "{value}"')[1] == 0
    assert mask(f'password = "{value}-walrus"') == ('password = "[secret]"', 1)


@pytest.mark.parametrize("unit", ["://a:", "://a:b@/", "sk-", "-eyJ", "eyJaaaaaaaa.a.", BEGIN + " ", "Bearer ", "a:"])
def test_a_megabyte_of_near_misses_is_handled_quickly(unit):
    text = "://" + unit * (1_000_000 // len(unit))
    assert mask(text) == (text, 0)


def test_every_text_of_every_record_is_masked(memory, repo):
    commit(repo, f"Use {TOKEN}")
    calls = [
        lambda: memory.save(TOKEN, key=TOKEN, tags=[TOKEN], what_failed=TOKEN, metadata={"a": [TOKEN]}),
        lambda: memory.create_issue(TOKEN, details=TOKEN),
        lambda: memory.edit(memory.issues()[0], append=TOKEN),
        lambda: memory.open_thread(TOKEN),
        lambda: memory.close_thread(memory.threads()[0], TOKEN),
        lambda: memory.create_checkpoint(TOKEN, remaining=[TOKEN]),
    ]
    for call, count in zip(calls, [5, 2, 1, 1, 1, 3], strict=True):
        assert RANDOM not in str(call())
        assert f"Masked {count} secret" in told(memory)


def test_masking_can_be_turned_off(memory, agent):
    memory.keep_secrets()
    assert memory.save(TOKEN).body == TOKEN
    agent.settings.set("mask_secrets", "false")
    assert agent.save(f"Also {TOKEN}").body == f"Also {TOKEN}"


def test_secrets_are_not_saved_verbatim(memory, home):
    token, key, password = "q7" * 18, "MIIE" + "x9" * 30, "hunter" + "2222"
    pem = "\n".join(["-----BEGIN PRIVATE" + " KEY-----", key, "-----END PRIVATE" + " KEY-----"])
    harmless = f"{memory.location.commit} API_KEY=os.environ['API_KEY']"
    note = memory.save(f"ghp{'_'}{token}\n{pem}\npostgres://u:{password}@h/db\n{harmless}")
    assert note.body == f"[secret]\n[secret]\npostgres://u:[secret]@h/db\n{harmless}"
    assert "Masked 3 secrets" in told(memory)
    assert files_holding(home, harmless)
    for secret in (token, key, password):
        assert files_holding(home, secret) == found(memory, secret) == []
        assert secret not in str(memory.history(note.id)) + transfer.export_text(memory.space, "contextui")
