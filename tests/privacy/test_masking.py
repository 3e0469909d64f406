"""Secrets are masked wherever they stand, and ordinary text is left as it is."""

import string
from base64 import b64encode
from random import Random

import pytest

from contextui.core.secrets import mask

RANDOM = "q7Lm2XvB9tRk4NwZ8cHd3JpF6sYg1AeU5oKi0TbM"
HEX = "9fceb02d0ae598e95dc970b74767f19372d61af8"
UUID = "123e4567-e89b-12d3-a456-426614174000"
BEGIN, END = (f"-----{edge} RSA PRIVATE" + " KEY-----" for edge in ("BEGIN", "END"))
LINE = (RANDOM * 2)[:64]


def lines(text):
    return [line.strip().replace("⏎", "\n") for line in text.strip().splitlines()]


AFTER_A_TOKENS_NAME = lines(r"""
    export STRIPE_KEY=§
    GITHUB_TOKEN_CI="§"
    SECRET_KEY_BASE=§
    set -x API_TOKEN §
    ENV API_KEY §
    $env:API_KEY = '§'
    api_key: §
    clientSecret: '§',
    token: >-⏎  §
    - name: API_TOKEN⏎  value: §
    {"SecretAccessKey":"§","Expiration":"soon"}
    {\"access_token\": \"§\"}
    {"name": "API_KEY", "value": "§"}
    <apiKey>§</apiKey>
    <add key="ApiKey" value="§" />
    aws_secret_access_key     = §
    aws configure set aws_secret_access_key §
    AWS Secret Access Key [None]: §
    api_key: str = "§"
    token := "§"
    const apiKey = `§`;
    'secret' => '§',
    os.environ.get("API_KEY", "§")
    client.setToken("§")
    curl -H "X-Api-Key: §" https://example.com
    curl -H 'authorization: bearer §'
    Authorization: Token §
    PRIVATE-TOKEN: §
    headers['Authorization'] = 'Bearer §'
    req.Header.Set("Authorization", "Bearer §")
    Cookie: theme=dark; session=§; Path=/
    deploy --token § --force
    deploy --api-key=§
    https://example.com/v1?access_token=§&page=2
    https://§@example.com/repo.git
    AccountName=shop;AccountKey=§;EndpointSuffix=example.com
    //registry.example.com/:_authToken=§
    The API key is §.
    **API key:** `§`
    | API_KEY | § |
    令牌token：§，请保密
""")
AFTER_A_PASSWORDS_NAME = lines(r"""
    DB_PASSWORD=§
    PGPASSWORD=§ psql
    SMTP_PASS=§
    password: §
    password = §
    spring.datasource.password=§
    "password": "§"
    connect(user="app", password='§')
    <password>§</password>
    define('DB_PASSWORD', '§');
    jdbc:postgresql://db/x?user=a&password=§&ssl=true
    Server=db;User Id=sa;Password=§;Encrypt=true
    Driver=x;Uid=sa;Pwd=§;
    host=db user=app password=§ sslmode=require
    machine example.com login app password §
    The password is §.
    psql --password §
    mysql -u root -p§ shop
    docker login -u app -p § example.com
    redis-cli -h db -a §
    sshpass -p '§' ssh host
    curl -s -u admin:§ https://example.com
    CREATE USER app WITH PASSWORD '§';
    CREATE USER app IDENTIFIED BY '§';
    postgres://app:§@db:5432/x
    smtp://me@example.com:§@mail.example.com
    app:§@tcp(db:3306)/shop
    db:5432:shop:app:§
""")


@pytest.mark.parametrize("template", AFTER_A_TOKENS_NAME)
def test_a_generated_value_after_a_secrets_name_is_masked(template):
    for secret in (RANDOM, HEX, UUID, RANDOM.lower()):
        assert mask(template.replace("§", secret)) == (template.replace("§", "[secret]"), 1)


@pytest.mark.parametrize("template", AFTER_A_PASSWORDS_NAME)
def test_a_chosen_password_is_masked(template):
    for secret in ("hunter2", "Tr0ub4dor!", "P@ssw0rd#9", "Summer2024", "password123", RANDOM):
        assert mask(template.replace("§", secret)) == (template.replace("§", "[secret]"), 1)


@pytest.mark.parametrize(
    ("template", "secret"),
    [
        ("POSTGRES_PASSWORD=§", "swordfish"),
        ("  POSTGRES_PASSWORD: §\n", "swordfish"),
        ("SECRET_KEY = '§'", "dev-4k#z(8w!x@2^h$7v*q)9r&l=0+m5j1c_e3t6y%bnas"),
        ("token: §", "kT9{x!Qw2#pL(7^a"),
        ('<property name="db.password">§</property>', "hunter2"),
        ("JWT_SECRET=§", "keyboardcat"),
        ('passphrase = "§"', "correct horse battery staple"),
        ("password: §", "20241231"),
        ("DB_PASSWORD=§", "a&b;c(d)9$e"),
        ('"password": "§"', 'ab\\"cd9'),
        ("Authorization: Basic §", b64encode(b"admin:letmein").decode()),
        ('{"auths": {"example.com": {"auth": "§"}}}', b64encode(b"me:sesame").decode()),
        ("Authorization: Bearer §", f"12|{RANDOM}"),
        ("AWS_SESSION_TOKEN=§ next", f"{RANDOM}/+" * 30 + "=="),
        ('"token": "§", "a": 1', RANDOM * 30),
        ("aws_secret_access_key = §", f"/{RANDOM[:19]}/{RANDOM[20:]}"),
        ("https://example.com/file?X-Amz-Expires=60&X-Amz-Signature=§", "0a1b2c3d4e5f6978" * 4),
        ("https://example.com/blob?sv=2&sig=§&se=3", f"{RANDOM}%3D"),
        *(("postgres://app:§@db/x", start + RANDOM) for start in ("ab/", "$", "2024#", "12/", "*", "%", "a@b:")),
        ("postgres://app:§@db/x", RANDOM * 30),
    ],
    ids=lambda text: text[:20],
)
def test_awkward_values_are_masked_whole(template, secret):
    assert mask(template.replace("§", secret)) == (template.replace("§", "[secret]"), 1)


@pytest.mark.parametrize(
    "prefix", ["GOCSPX-", "ya29.a0", "xapp-1-A01-123-", "xoxc-123-", "glrt-", "ctxui_", "sk-proj-", "dckr_pat_", "hvs."]
)
def test_a_providers_prefix_is_enough(prefix):
    assert mask(f"用{prefix}{RANDOM}登录") == ("用[secret]登录", 1)


@pytest.mark.parametrize("alphabet", [string.ascii_letters + string.digits + "-_", string.hexdigits[:16]])
def test_generated_tokens_of_any_spelling_are_masked(alphabet):
    random = Random(1)
    for _ in range(300):
        secret = "".join(random.choices(alphabet, k=40))
        assert mask(f"token: {secret}")[0] == "token: [secret]"


@pytest.mark.parametrize(
    "key",
    [
        f"{BEGIN}\r\n{LINE}\r\nAb==\r\n{END}",
        f"{BEGIN}\n    {LINE}\n    {LINE}\n    {END}",
        f"{BEGIN}\\n{LINE}\\nAb==\\n{END}",
        f"{BEGIN} {LINE} {LINE} {END}",
        f"{BEGIN}\n> {LINE}\n> {LINE}",
        f'{BEGIN}\\n" +\n  "{LINE}\\n" +\n  "{LINE}',
        f"{BEGIN}\nProc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0A1B\n\n{LINE}\n{LINE}",
        f"{BEGIN}\nweb_1 | {LINE}\nweb_1 | {END}",
    ],
    ids=range(8),
)
def test_a_private_key_is_masked_however_it_is_written(key):
    assert mask(f"Use {key}. Then restart.") == ("Use [secret]. Then restart.", 1)


ORDINARY = lines(rf"""
    Start with {BEGIN}, not the other.⏎⏎1. Convert it.⏎2. See {HEX}.⏎⏎End with {END}.
    {BEGIN}⏎MIIE...⏎{END}
    开发环境http://localhost:3000，测试账号是admin@example.com
    |http://localhost:3000|admin@example.com|
    http://localhost:3000/users/ann@example.com (http://localhost:3000),ann@example.com
    https://example.com:8443/pkg/name@1.2.3 ssh://git@host:org/repo@v1 file://C:/Users/a@b
    postgres://USER:PASSWORD@HOST/DATABASE postgres://user:pass@host postgres://u:$DB_PASS@h redis://:***@h
    mysql://app:{{password}}@db amqp://app:your-password@mq http://host:port/path@rev
    feature/sk-1234-paymentreconciliation sk-12-internationalization-and-more
    ghp_xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx sk-your-openai-api-key-goes-here glpat-XXXXXXXXXXXXXXXXXXXX
    Authorization: Bearer YOUR_OAUTH2_ACCESS_TOKEN_HERE
    Authorization: Bearer <token> or "Authorization": f"Bearer {{token}}"
    Basic authentication and bearer tokens-are-described-in-rfc6750
    API_KEY=your-api-key-here TOKEN=${{TOKEN}} SECRET=$(cat file) PASSWORD=%PASSWORD% DB_PASSWORD=changeme
    password: ${{{{ secrets.DB_PASSWORD }}}}
    password: "{{{{ vault_db_password }}}}"
    password: !Ref DbPassword
    PASSWORD=⏎HOST=db01.example.com
    password:⏎  minLength: 12
    password = os.environ["DB_PASSWORD"]; token = getOAuth2TokenV2ForUser(user)
    password = form.password1; password2 = password1; login(password=password, token=self.token)
    password: str; token: Optional[str] = None; secret: Vec<u8>; apiKey: process.env.API_KEY
    private_key = ed25519.Ed25519PrivateKey.generate(); private_key: Ed25519PrivateKey; KEY_EVENT = 0x0001
    print(f"password={{password!r}}") PASSWD = "%s:%s" arn:aws:secretsmanager:eu-west-1:1:secret:MySecret1-a1b2c3
    The password field2 is on password page404. HAS_PASSWORD=1 USE_PASSWORD=auto REDIS_KEY=user123
    "password": "Mot de passe", "forgotPassword": "Forgot?", "password": "required|min:8"
    password: CVE-2024-12345, secret: RFC7519, password: 2024-01-15T10:00:00Z, password: ann@example.com
    key=r"[@a-zA-Z_-][a-zA-Z0-9_-]*=", "password": "^[A-Za-z0-9!@#$%]+$"
    password: [secret]: {UUID}, and the key [secret]-3f9a1c07b2
    password: z.string().min(8), token: base64UrlEncode(bytes32)
    fields = ["password", "username", "token", "created_at"]
    "password": "Password", "password_error": "Too short", "password": "Enter your password"
    <input type="password" name="password" autocomplete="new-password">
    Replace <password> with yours, and <token>with2more</b>
    The password is hashed with argon2id. The password is required. Password: see the vault.
    password: sha256, password: 12-character minimum, password: 8-64 characters
    Fix the password bd-1234 bug, the token refresh2 race and the secret rotation-v2 plan
    Fixed the token {HEX} regression; key: {UUID}; auth: {HEX}
    cache_key={HEX} idempotency_key: {UUID} next_page_token={RANDOM} public_key: {RANDOM}
    token_id: {UUID} password_hash={HEX} secret_name: db-credentials-2024 tokenizer: {HEX} author: {RANDOM}
    max_tokens=4096 token_limit: 200000 token: 12345 password_min_length = 12 MAX_TOKEN=100000
    secret: tls-cert-2024 secretKey: db-password key: user2profile
    PASSWORD_FILE=/run/secrets/db1 private_key: ~/.ssh/id_ed25519 PWD=/home/user1 token: https://example.com/a1b2c3d4
    --- PASS: TestImport2 (0.01s), second pass: step2, bypass=rule42x
    | password | string | required |⏎| token | varchar(255) | null |
    密码password：请联系管理员 token是必需的
    docker run -u 1000:1000 -p 5432:5432 mysql -p 3306:3306; mysql -u root -p shop; curl -u user:password host
    Use --password to set it, or --token TOKEN, or --password-stdin < file2
    src/auth/token.py:120 password.ts:45:10 auth/password2.go
""")


@pytest.mark.parametrize("text", ORDINARY, ids=lambda text: text[:30])
def test_ordinary_text_is_kept(text):
    assert mask(text) == (text, 0)
