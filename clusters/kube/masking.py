"""Takes passwords, tokens, keys and logins out of what a pod or a kubelet wrote, before it is kept."""

import re
from functools import lru_cache

from clusters.kube.patterns import Caseless

MASK = "***"
# No quotation is this long. The limit also bounds the work of the patterns below.
TEXT_LIMIT = 4000
QUOTE_LIMIT = 500

_PASSWORD = r"pass(?:word|wd|phrase)|(?<![a-z])(?:pass|pwd|pw)"
_CREDENTIAL = (
    r"token|(?:api|access|secret|private|account|licen[cs]e|client|signing|app|shared)[-_ ]?key(?:[-_]?id)?"
    r"|client[-_ ]secret"
)
_OTHER_NAME = r"secret|credentials?|signature|cookie|session[-_]?id|(?<![a-z])(?:key|sig|auth|dsn)"
_ANY_NAME = rf"(?:{_PASSWORD}|{_CREDENTIAL}|{_OTHER_NAME})"
# A quotation that was cut off runs to the end of the text.
_QUOTED = r"""\\"(?:(?!\\").)*(?:\\")?|"(?:\\.|[^"\\])*"?|'[^']*'?"""
_VALUE = rf"""(?:{_QUOTED}|[^\s&"']+)"""
# After "token:" or "password:", a wrapped error is as likely as a value, and it starts like this.
_PROSE = (
    r"(?:failed|fail|error|cannot|can't|could|unable|no|not|invalid|missing|empty|expired|open|read|stat|get"
    r"|post|put|dial|rpc|context|connection|permission|access|unauthorized|forbidden|timeout|timed|eof|the"
    r"|secrets?|unexpected|required|must|is|was|has|authentication|request|status|x509|tls|oauth2|yes|file"
    r"|authorization|incorrect|wrong|too|unknown|set|[45]\d\d)(?![\w@#$%^*+=/-])"
)
_HAS_DIGIT = r"(?=[^\s\d]{0,80}\d)"

# Each pattern's first group stays, and the rest of its match is masked.
_RULES = tuple(
    Caseless(pattern)
    for pattern in (
        r"(-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----)[\s\S]*",
        r"(://)(?:[^\s/@:]{0,200}:\S{0,300}|[^\s/]{1,300})(?=@(?!sha256:))",
        r"((?<![^\s\"'=(]))[\w.-]{1,64}:(?!//)[^\s@]{1,200}(?=@(?!sha256:)[\w(\[])",
        r"(authorization\\?[\"']?\s?[:=]\s?\[?\\?[\"']?(?:bearer|basic|token|splunk|apikey) )[^\s\"'\\\]]+",
        rf"(authorization: (?!{_PROSE})[a-z]{{3,20}} ){_HAS_DIGIT}\S{{8,}}",
        rf"(authorization\\?[\"']?\s?[:=]\s?)(?!{_PROSE})(?=\S{{12}}){_VALUE}",
        r"(\bbearer )(?=\S{12}|[^\s\d]{0,12}\d)[\w.~+/=-]+",
        rf"({_ANY_NAME}\\?[\"']?\s?=>?\s?){_VALUE}",
        rf"({_ANY_NAME}\\?[\"']\s?:\s?){_VALUE}",
        rf"((?:{_PASSWORD}|{_CREDENTIAL})\s?:\s*+)(?!{_PROSE}|/){_VALUE}",
        rf"((?:{_OTHER_NAME}):\s*+)(?!{_PROSE}|/)(?:{_QUOTED}|{_HAS_DIGIT}\S{{6,}}|\S+$)",
        rf"(--[\w-]{{0,40}}{_ANY_NAME} )(?!{_PROSE}|-){_VALUE}",
        rf"((?:{_PASSWORD}|{_CREDENTIAL}) (?:is |was )?)(?:{_QUOTED})",
        rf"((?:{_PASSWORD}|{_CREDENTIAL}) (?:is |was )?)(?![/(]){_HAS_DIGIT}\S{{6,}}",
        rf"((?:with|using) password |password (?:is|was) )(?!{_PROSE}|for\b){_VALUE}",
        r"(\s(?:-u|--user)[ =])[^\s:]{1,64}:\S+",
        rf"(<[\w:-]{{0,40}}{_ANY_NAME}>)[^<]+(?=</)",
        rf"({_ANY_NAME}%3D)[^\s&\"']+",
        # As in a configuration file that has no equals signs.
        rf"(\b\w{{1,40}}_(?:{_PASSWORD}) +)(?!{_PROSE}|[-/*]){_VALUE}",
        r"(\bcookie: )[\w.-]+=[^\s;]*(?:; ?[\w.-]+=[^\s;]*)*",
        r"(\bmysql\w* [^|;]{0,200}?(?<= )-p)\S+",
        r"(/bot\d+:)[\w-]+",
        r"(hooks\.slack\.com/services/|/api/webhooks/)\S+",
    )
)
# Secrets that show what they are by their form alone.
_SHAPES = re.compile(
    r"\beyJ[\w-]{8,}\.[\w.-]+"
    r"|\b(?:AKIA|ASIA)[A-Z0-9]{16}\b"
    r"|\b(?:gh[pousr]_|github_pat_|glpat-|glc_|glsa_|xox[abeprs]-|[sr]k_(?:live|test)_|sk-|AIza|hvs\.|ya29\.)"
    r"[\w.-]{12,}"
    r"|\b(?=[a-z]{0,15}\d|[a-z]{6}\.[a-z]{0,15}\d)[a-z0-9]{6}\.[a-z0-9]{16}\b(?![./])"
    r"|(?<!sha256:)\b[0-9a-fA-F]{32,}\b"
)
_LONG_WORD = re.compile(r"[A-Za-z0-9+/_-]{20,}={0,2}")
_KIND_CHANGE = re.compile(r"(?=[a-z][A-Z0-9]|[A-Z][0-9]|[0-9][A-Za-z])")
# Random base64 changes between lower case, upper case and digits far more often than a name does.
_RANDOM_CHANGE_RATE = 0.27


@lru_cache(maxsize=512)
def mask(text: str) -> str:
    text = text[:TEXT_LIMIT]
    for rule in _RULES:
        text = rule.sub(rf"\g<1>{MASK}", text)
    text = _SHAPES.sub(MASK, text)
    return _LONG_WORD.sub(_mask_if_random, text)


def _mask_if_random(found: re.Match[str]) -> str:
    word = found[0]
    has_every_kind = all(re.search(kind, word) for kind in ("[a-z]", "[A-Z]", "[0-9]"))
    if has_every_kind and len(_KIND_CHANGE.findall(word)) >= _RANDOM_CHANGE_RATE * len(word):
        return MASK
    return word


def quotable(text: str, limit: int = QUOTE_LIMIT) -> str:
    """Masked, on one line, and no longer than the limit."""
    printable = "".join(letter if letter.isprintable() else " " for letter in text[:TEXT_LIMIT])
    return shortened(mask(" ".join(printable.split())), limit)


def shortened(text: str, limit: int) -> str:
    """Takes out the middle, since a wrapped error says what failed first, and why last."""
    if len(text) <= limit:
        return text
    head = text[: limit // 3]
    tail = text[len(text) - (limit - len(head) - 3) :]
    whole_words = head.rpartition(" ")[0] or head, tail.partition(" ")[2] or tail
    return " … ".join(whole_words)
