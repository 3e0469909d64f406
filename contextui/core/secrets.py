"""Finding and masking secrets: by a provider's prefix, or by the name or syntax around a value.

Each rule has signs: plain text that a search finds quickly. Its pattern is compiled and tried only where one occurs.
A pattern that fails reads a bounded stretch, and one that succeeds is skipped over, so the cost is linear.
"""

import re
from collections.abc import Callable, Iterator
from functools import lru_cache, partial

from contextui.core import secret_values as values
from contextui.core.secret_values import MASK, Threshold

__all__ = ["MASK", "mask", "mask_name", "mask_value"]

Span = tuple[int, int]
Rule = Callable[[str, int], Span | None]
"""Takes the text and the place of a sign in it."""

_SHORTEST = 8
_LONGEST_NAME = 60
_LONGEST_VALUE = 256
"""How much of a value is read to judge it."""


def mask(text: str, *, keep_lines: bool = False) -> tuple[str, int]:
    """The text with its secrets masked, and how many there were. `keep_lines` masks a private key line by line."""
    spans = _spans(text)
    parts, done = [], 0
    for start, end in spans:
        parts += [text[done:start], MASK + f"\n{MASK}" * (keep_lines * text.count("\n", start, end))]
        done = end
    return "".join([*parts, text[done:]]), len(spans)


@lru_cache(maxsize=1024)  # A bulk save repeats its tags.
def mask_name(name: str) -> tuple[str, int]:
    """Like `mask`, for a key, tag or other name. A fingerprint keeps names apart that differ only in a secret."""
    masked, count = mask(name)
    if count:
        from hashlib import pbkdf2_hmac

        hidden = "\0".join(name[start:end] for start, end in _spans(name)).encode(errors="replace")
        masked = masked.replace(MASK, f"{MASK}-{pbkdf2_hmac('sha256', hidden, b'contextui', 5000, 5).hex()}", 1)
    return masked, count


def mask_value(name: str, value: str) -> tuple[str, int]:
    """Like `mask`, for a value that stands under this name in a JSON object."""
    is_named = len(value) > 3 and any(map(name.lower().__contains__, _NAME_SIGNS))
    if is_named and (bar := values.threshold_for(name[-_LONGEST_NAME:])) is not None:
        scheme = re.match(f"(?:{_SCHEMES} )?", value)
        if scheme and values.is_secret(value[scheme.end() :], bar):
            return scheme[0] + MASK, 1
    return mask(value)


def _spans(text: str) -> list[Span]:
    if len(text) < _SHORTEST:
        return []
    data = text.encode("ascii", "replace")  # One byte for each character, so that places agree.
    found = [*_found(text, data.lower().decode(), _BY_CONTEXT)]
    if _LONG_RUN in data.translate(_TOKEN_CHARACTERS):
        found += _found(text, text, _BY_PREFIX)
    merged: list[Span] = []
    for start, end in sorted(found):
        if merged and start <= merged[-1][1]:
            start, earlier_end = merged.pop()
            end = max(end, earlier_end)
        merged.append((start, end))
    return merged


def _found(text: str, searched: str, rules: dict[str, Rule]) -> Iterator[Span]:
    for sign in filter(searched.__contains__, rules):
        place = searched.find(sign)
        while place >= 0:
            if span := rules[sign](text, place):
                yield span
            place = searched.find(sign, max(span[1] if span else 0, place + 1))


def _match(pattern: str, text: str, place: int) -> re.Match[str] | None:
    return re.compile(pattern, re.ASCII).match(text, place)


def _whole(text: str, span: Span) -> Span:
    """A value that was judged by its beginning, with the rest of it."""
    rest = _match(r"[\w.~+/=%-]*", text, span[1]) if span[1] - span[0] >= _LONGEST_VALUE else None
    return span[0], rest.end() if rest else span[1]


# Tokens with a provider's prefix

_WORD_START = r"(?:(?<![A-Za-z])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
"""Not the middle of a word, though an escape such as `\\n` or `%3D` may come right before."""
_LONG_RUN = b"a" * 20
_TOKEN_CHARACTERS = bytes(ord("a") if chr(code).isalnum() or chr(code) in "_-" else 0 for code in range(256))
_TAILS = {
    r"[A-Za-z0-9]{20,256}": "ctxui_ ghp_ gho_ ghu_ ghs_ ghr_ shpat_ shpss_ shpca_ shppa_ lin_api_ dop_v1_ doo_v1_",
    r"[A-Za-z0-9]{16,256}": "sk_live_ sk_test_ rk_live_ rk_test_",
    r"[A-Za-z0-9]{30,256}": "npm_ hf_ gsk_ r8_ sbp_ ntn_ pplx- xai- rubygems_ dp.pt. NRAK- AGE-SECRET-KEY-",
    r"[A-Z0-9]{16}\b": "AKIA ASIA",
    r"[\w-]{35}": "AIza",
    r"[0-9a-f]{32}\b": "dapi",
    r"[A-Za-z0-9+/]{16,256}={0,2}": "whsec_",
    r"[\w-]{20,256}": (
        "sk- github_pat_ glpat- glrt- gldt- glptt- glcbt- gloas- glsa_ GOCSPX- 1//0 xapp- xoxa- xoxb- xoxc- xoxe- "
        "xoxp- xoxr- xoxs- pypi-Ag dckr_pat_ figd_ hvs. hvb. tskey- PMAK- sq0atp- sq0csp- sb_secret_ nfp_ pscale_pw_ "
        "pscale_tkn_ lsv2_ nvapi- xkeysib-"
    ),
    r"[\w.+/=%-]{30,256}": "ya29. xoxd- sntrys_ sntryu_ ATATT ops_eyJ",
    r"[\w-]{20,24}\.[\w-]{30,256}": "SG.",
}
"""What follows each prefix."""


def _prefixed(prefix: str, tail: str, text: str, place: int) -> Span | None:
    if not _match(_WORD_START, text, place) or not (found := _match(tail, text, place + len(prefix))):
        return None
    could_be_slug = prefix == "sk-" or not found[0].isalnum()
    is_token = values.is_random(found[0]) or (not could_be_slug and not values.is_placeholder(found[0]))
    return (place, _whole(text, found.span())[1]) if is_token else None


def _shaped(pattern: str, bar: Threshold | None, text: str, place: int) -> Span | None:
    """The pattern's group `secret`, if it clears the bar."""
    found = _match(pattern, text, place)
    if found and (bar is None or values.is_secret(found["secret"], bar)):
        return _whole(text, found.span("secret"))
    return None


_JWT = r"(?<![\w-])(?P<secret>eyJ[\w-]{8,}+\.eyJ[\w-]{8,}+\.[\w-]{8,})"
_BY_PREFIX: dict[str, Rule] = {
    **{prefix: partial(_prefixed, prefix, tail) for tail, prefixes in _TAILS.items() for prefix in prefixes.split()},
    "eyJ": partial(_shaped, _JWT, None),
    ":AA": partial(_shaped, r"(?<=\d{8}):(?P<secret>AA[\w-]{33})(?![\w-])", Threshold.RANDOM),  # A Telegram bot's.
    "hooks.slack.com/": partial(_shaped, r"[a-z.]{15}/[a-z]{1,9}/(?P<secret>[A-Za-z0-9/]{20,256})", Threshold.RANDOM),
    "/api/webhooks/": partial(_shaped, r"/api/webhooks/\d{15,22}/(?P<secret>[\w-]{30,256})", Threshold.RANDOM),
}

# Private keys

_KEY_LABEL = r"[A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
_BASE64 = "[A-Za-z0-9+/=]"
_GAP = r"""(?:\\{1,4}[nrt]|[\s>#*"'`,\\]|[+.-](?=[\s"'])|(?<=\n)-(?!----)){1,80}+"""
"""What comes between a key's lines when it is quoted, indented, escaped or part of a program."""
_PRIVATE_KEY = (
    rf"(?P<secret>-----BEGIN {_KEY_LABEL}(?:"
    rf"(?=[^ ]{{0,9}}(?s:(?!-----END ).){{0,200}}?{_BASE64}{{64}})(?s:(?!-----(?:BEGIN|END) ).)*+-----END {_KEY_LABEL}"
    rf"|(?:{_GAP}(?:Proc-Type|DEK-Info|Version|Comment): [^\n\\]{{1,80}}+){{0,4}}(?:{_GAP}{_BASE64}{{16,}}+)++"
    rf"(?:(?:{_GAP}{_BASE64}{{1,15}}){{0,2}}(?:{_GAP})?-----END {_KEY_LABEL})?))"
)

# URLs

_LOGIN = r"""://(?P<user>[\w.%+~$@{}-]{0,128}+)"""
_HOST = r"@(?!sha256:)(?=[\[$<{]|/?\w)"
_IN_PASSWORD = "!#-&(-.0-;=?-_a-{}~"
"""Visible ASCII but for quotes, angle brackets, `|` and `/`."""
_URL_PASSWORD = rf"{_LOGIN}:(?P<secret>[{_IN_PASSWORD}]{{1,1500}}|[{_IN_PASSWORD}/]{{1,1500}}?){_HOST}"


def _in_url(text: str, place: int) -> Span | None:
    if text.find("@", place, place + 1700) < 0:
        return None
    if found := _match(_URL_PASSWORD, text, place):
        password = found["secret"]
        if re.match(r"\d{1,5}[/?#,;)]", password):  # More likely a port, and then a path or an address.
            is_secret = not re.search(r"[=.]|/.*/", password) and values.is_secret(password, Threshold.RANDOM_TEXT)
        elif "/" in password:
            is_secret = "://" not in password and values.is_secret(password, Threshold.MIXED_WORD)
        else:
            is_secret = not (password.isupper() and password.isalpha()) and values.is_secret(
                password, Threshold.LITERAL
            )
        if is_secret:
            return found.start(
                "user" if values.is_secret(found["user"], Threshold.RANDOM_TEXT) else "secret"
            ), found.end() - 1
    return _shaped(r"(?<!ssh)://(?P<secret>[\w-]{20,256}+):?@", Threshold.RANDOM, text, place)


# Values after a name

_NAME_SIGNS = ("pass", "pwd", "secret", "token", "key", "auth", "bearer", "cred", "sig=")
_SCHEMES = "(?i:bearer|basic|token|bot|apikey)"
_QUOTE = r"""\\{0,3}["'`]"""
_BARE = "[!#-&(-_a-~]"
"""Visible ASCII but for quotes."""
# The end of a name; then an XML tag's `>`, a separate `value`, an assignment's sign or a looser link; then the value.
_AFTER_NAME = rf"""(?x)
    (?P<name>[\w.-]{{1,{_LONGEST_NAME}}}+)
    (?:
        (?P<element>"?(?:\ [^<>\n]{{1,80}})?>\s{{0,40}}(?:<!\[CDATA\[)?)(?=[^<\s]{{1,{_LONGEST_VALUE}}}+\s{{0,40}}</)
      | (?:{_QUOTE})? (?:
            (?P<pair>,?\s{{1,40}}(?:{_QUOTE})?[Vv]alue(?:{_QUOTE})?\ ?[:=]\ ?)
          | [\]*]{{0,2}} (?:\ \[(?!secret)[\w*]{{1,30}}\]|\ for\ [\w.@-]{{1,40}})?
            (?::\ ?+(?!\[)[\w&\[\]|\ ]{{1,30}}(?=\ =\ )|\ string(?=\ =))?
            (?P<sign>[ \t]{{0,40}}+(?:=>|:=|\?=|={{1,3}}|:(?!:)|：)\**[ \t]{{0,40}}+)
            (?P<below>(?:[|>]-?)?\r?\n[ \t]{{1,40}}+)?
          | (?P<loose>,\ ?(?={_QUOTE})|\((?={_QUOTE})|\ {{0,40}}\|\ {{0,40}}|\ (?:is|was|to):?\ |[ \t]{{1,40}}+|是|为)
        )
    )
    (?P<scheme>(?:{_QUOTE})?{_SCHEMES}\ (?=\S))?
    (?:
        [bru]?(?P<quote>{_QUOTE})(?P<quoted>(?:(?!(?P=quote))(?:\\.|[^\n\\])){{1,{_LONGEST_VALUE}}}+)(?P=quote)(?!\w)
      | (?:{_QUOTE})?(?P<bare>{_BARE}{{1,{_LONGEST_VALUE}}})
    )
"""
_BARE_END = r"""[&;,][\w .-]{1,30}[=:]|\\[nr]|</|\]\]>|[.,;:?|&*\\()\[\]{}>]{1,20}$"""
"""Where a value without quotes gives way to the next parameter, or to punctuation."""
_BEFORE_A_PASSWORD = r"(?i)(?:\b(?:login|user|username) \S+\s+(?:and )?|\bwith )$"
"""What tells `password hunter2` in a .netrc or a sentence from `password field2`."""


def _after_name(text: str, place: int) -> Span | None:
    if text.startswith(MASK, place - 1) or not (found := _match(_AFTER_NAME, text, place)):
        return None
    group = "quoted" if found["quote"] else "bare"
    value = found[group]
    if found["loose"] and not found["quote"] and value.isalpha() and len(value) < 16 and text[place - 1] != "-":
        return None  # Most signs are words in a sentence, and end here.
    before = text[max(place - _LONGEST_NAME, 0) : place][::-1]
    reversed_start = _match(r" [A-Za-z]+|[\w.-]*" if text[place] in "kK" else r"[\w.-]*", before, 0)
    assert reversed_start
    name = reversed_start[0][::-1] + found["name"]
    if (bar := values.threshold_for(name)) is None or name.endswith("."):
        return None
    preceding = before[reversed_start.end() :][:1]
    if found["sign"] == preceding == ":" or (found["loose"] and text.startswith(":", found.end())):
        return None  # Part of a longer name, or the next name in an object.
    if not found["quote"]:
        is_setting = found["element"] or (found["sign"] == "=" and name.isupper() and value[-1] not in "([]),")
        if not is_setting and values.is_code(value):
            return None
        if len(value) < _LONGEST_VALUE or "&" in value or ";" in value:
            value = re.split(_BARE_END, value, maxsplit=1)[0]
    bar = _in_context(bar, found, name, before[reversed_start.end() :][::-1])
    start = found.start(group)
    return _whole(text, (start, start + len(value))) if len(value) > 3 and values.is_secret(value, bar) else None


def _in_context(bar: Threshold, found: re.Match[str], name: str, before: str) -> Threshold:
    """The less the syntax says that the value belongs to the name, the more the value must look like a secret."""
    is_flag, is_quoted = name.startswith("--"), bool(found["quote"] or found["element"])
    if found["scheme"]:
        return min(max(bar, Threshold.MIXED_WORD), Threshold.RANDOM)
    if found["below"] and not is_quoted:
        return max(bar, Threshold.RANDOM)
    if found["loose"] is not None:
        is_spaced = found["loose"].isspace()
        if is_spaced and is_quoted and (is_flag or name.isupper()):
            return bar
        is_one_word = name.isalpha() and name[1:].islower() and name.lower() != "bearer"
        if bar == Threshold.LITERAL and (not (is_one_word and is_spaced) or re.search(_BEFORE_A_PASSWORD, before)):
            return Threshold.MIXED if is_flag and is_spaced else Threshold.MIXED_WORD
        return Threshold.RANDOM_TEXT if is_one_word and is_spaced else max(bar, Threshold.RANDOM)
    if name == "PASS" and found["sign"] != "=":  # A test's result.
        return Threshold.RANDOM
    if name.lower() == "pwd" and before.endswith(";"):
        return Threshold.LITERAL
    if found["sign"] == "=":
        is_setting = is_flag or name.isupper() or before.endswith(("?", "&", ";"))
    else:  # As in a Compose file.
        is_setting = name.isupper() and found["sign"] == ": " and found.string[found.end() : found.end() + 1] in "\r\n"
    return bar if is_quoted or is_setting or found["pair"] else max(bar, Threshold.MIXED)


# Commands and files with a place for a password

_ARGUMENTS = r"(?:[^\n|;&]|\\\r?\n){0,200}?"
_ARGUMENT = rf"""["']?(?P<secret>{_BARE}{{1,{_LONGEST_VALUE}}})"""
_PLACES = {
    "curl ": rf"""curl{_ARGUMENTS} (?:-u ?|--user[ =])["']?[\w.@$-]{{1,80}}:{_ARGUMENT}""",
    "mysql": rf"mysql(?:dump|admin)?(?= -| \w+ -){_ARGUMENTS} -p(?!\d+:\d){_ARGUMENT}",
    "redis-cli ": rf"redis-cli{_ARGUMENTS} -a {_ARGUMENT}",
    "sshpass ": rf"sshpass -p ?{_ARGUMENT}",
    " login -": rf" login{_ARGUMENTS} -p {_ARGUMENT}",
    "identified ": (
        r"(?:IDENTIFIED (?:WITH \w{1,40} )?BY '|identified by '(?=[a-z]{0,40}[^a-z' ]))(?P<secret>[^'\n]{1,256})'"
    ),
    "-signature=": r"-(?i:signature)=(?P<secret>[0-9a-f]{40,512})",  # Of a presigned S3 or Google Storage URL.
    ":5432:": rf":5432:[\w*-]{{1,64}}:[\w*.-]{{1,64}}:{_ARGUMENT}",  # A line of .pgpass.
}


def _before_tcp(text: str, place: int) -> Span | None:
    """The password in Go's `user:password@tcp(host)`."""
    login = _match(rf"({_BARE}+):\w", text[max(place - 100, 0) : place][::-1].partition("=")[0], 0)
    return (place - login.end(1), place) if login and values.is_secret(login[1][::-1], Threshold.LITERAL) else None


_BY_CONTEXT: dict[str, Rule] = {
    **dict.fromkeys(_NAME_SIGNS, _after_name),
    **{sign: partial(_shaped, pattern, Threshold.LITERAL) for sign, pattern in _PLACES.items()},
    "://": _in_url,
    "@tcp(": _before_tcp,
    "-----begin ": partial(_shaped, _PRIVATE_KEY, None),
    "cookie: ": partial(
        _shaped,
        r"(?i:cookie): (?:[\w.-]{1,60}=[^\s;]{0,15}; ){0,5}[\w.-]{1,60}=(?P<secret>[\w.%+/=:-]{1,256})",
        Threshold.RANDOM,
    ),
}
