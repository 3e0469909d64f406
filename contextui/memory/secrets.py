"""Finding secrets by their shape, so that hashes, UUIDs and code that reads a secret are left alone."""

import re

MASK = "[secret]"

_START = r"(?:(?<![A-Za-z])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"
"""Not the middle of a word, though an escape such as `\\n` or `%3D` may come right before."""

_URL_PASSWORD = (
    r"""(?P<keep>://[^\s:/?#\["'<>`]*:)"""
    r"(?![${*\[]|%(?![0-9A-Fa-f]{2})|\d+[?#,])"  # A placeholder, or a port.
    r"""[^\s/"'<>`]+(?=@(?!sha256:)[\w\[])"""
)

# Each shape comes with text that it must contain, so that most saves compile and run none of them.
# The group `keep` is the part that stays readable.
_SHAPES = (
    (
        ("PRIVATE KEY",),
        r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
        r"(?:(?:(?!-----BEGIN )[\s\S])*?-----END [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
        r"|(?:(?:\s|\\n)+[A-Za-z0-9+/=]{16,})+)",
    ),
    (("://",), _URL_PASSWORD),
    (("ghp_", "gho_", "ghu_", "ghs_", "ghr_"), _START + r"gh[pousr]_[A-Za-z0-9]{20,}"),
    (("github_pat_",), r"github_pat_\w{22,}"),
    (("glpat-",), r"glpat-[\w-]{20,}"),
    (("sk-",), _START + r"(?<![0-9_-])sk-(?=[\w-]{0,100}[A-Za-z0-9]{16})[\w-]{20,}"),
    (("k_live_", "k_test_", "whsec_"), _START + r"(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9]{16,}"),
    (("AKIA", "ASIA"), r"\bA[KS]IA[A-Z0-9]{16}\b"),
    (
        ("secret_access_key", "SECRET_ACCESS_KEY"),
        r"(?P<keep>(?i:secret_access_key)[\"']? ?[=:] ?[\"']?)[A-Za-z0-9/+]{40}",
    ),
    (("AIza",), _START + r"AIza[\w-]{35}"),
    (("xox",), r"xox[abeprs]-\d[A-Za-z0-9-]{9,}"),
    (("hooks.slack.com",), r"(?P<keep>hooks\.slack\.com/services/)[A-Za-z0-9/]{20,}"),
    (("npm_", "hf_"), r"\b(?:npm|hf)_[A-Za-z0-9]{30,}"),
    (("pypi-",), r"pypi-Ag[\w-]{40,}"),
    (("eyJ",), r"(?<![\w-])eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]{8,}"),
    (("Bearer ",), r"(?P<keep>(?i:authorization)[\"']? ?[=:] ?[\"']?Bearer )(?=[\w.~+/-]*\d)[\w.~+/-]{20,}=*"),
)
_ANY_SIGN = tuple(sign for signs, _ in _SHAPES for sign in signs)


def mask(text: str) -> tuple[str, int]:
    """The text with its secrets masked, and how many there were."""
    total = 0
    if any(map(text.__contains__, _ANY_SIGN)):
        for signs, shape in _SHAPES:
            if any(sign in text for sign in signs):
                text, count = re.subn(shape, lambda match: match.groupdict().get("keep", "") + MASK, text)
                total += count
    return text, total
