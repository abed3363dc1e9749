"""Tell the secrets in an address from the rest: a login, a token in the query, a token in the path."""

import re
from collections.abc import Callable, Container, Mapping
from typing import NamedTuple, Self
from urllib.parse import quote, unquote_to_bytes

_LONGEST_LOGIN = 8192  # cloud registries' tokens take up to about 4,000 characters

# An address, and the rest of its line up to the next address.
_ADDRESS = rf"(?i)(?<![a-z0-9])([a-z][a-z0-9]{{0,15}}://)((?:(?![a-z]{{1,8}}://).){{0,{_LONGEST_LOGIN}}})"
_MACHINE = r"\d{1,3}(?:\.\d{1,3}){3}|localhost|\[[0-9a-fA-F:]+\]"
_FULL_HOST = rf"(?:(?:[\w-]{{1,63}}\.){{1,9}}[^\W\d_][\w-]{{0,62}}|{_MACHINE})"
# conda's https://HOST/t/TOKEN/CHANNEL, but not a forum's https://HOST/t/TOPIC/1234.
_CONDA_TOKEN = r"(://[^/\s]+)/t/[^/\s?#]++(?!/\d+\b(?![.-]\w))"
_QUERY = r"""\?([\w.%-]{1,64}=[^\s#"'<>`]*)"""
_SECRET_NAME = (
    r"(?i).*(token|secret|passw|pwd|credential|signature|auth(?!or$)|key|jwt|session).*"
    r"|(.*_)?(sig|pass|pat|pw)"
)
_SIGNING_NAME = r"(?i)x-(amz|goog|oss)-.*"
_PUBLIC_NAME = r"(?i)at|id|md5|sha\d*|commit|rev(ision)?|ref|tag|version.*|.*(name|path|file|url)"


class Login(NamedTuple):
    """Bytes, since a server compares bytes: UTF-8 as curl and git send it, with percent codes undone."""

    user: bytes
    password: bytes


class Address(str):
    """An address whose text is fit to print and to store. Its secrets ride beside the text, so whatever
    formats, joins or saves it leaves them behind."""

    login: Login | None
    secret_query: str  # such as `private_token=...`
    secret_path: tuple[str, str] | None  # the start of the address as it is shown, and as it is sent

    def __new__(cls, written: str, variables: Mapping[str, str] | None = None) -> Self:
        """`variables` gave parts of `written`. Where a secret one stands in the path, its name is shown."""
        if isinstance(written, cls):
            return written
        logins: list[str] = []
        parameters: list[str] = []

        def take(login: str) -> str:
            logins.append(login)
            return ""

        secrets = {
            value: name for name, value in (variables or {}).items() if re.fullmatch(_SECRET_NAME, name)
        }
        sent = _without_parameters(_with_logins(written, take), parameters, secrets)
        shown = re.sub(_CONDA_TOKEN, r"\1", sent)
        paths = (_before_query(shown), _before_query(sent)) if shown != sent else None
        for value, name in secrets.items():
            *server, path = _before_query(shown).split("/", 3)
            # A password that is also a word of the address, such as `test`, gives nothing away there.
            if len(server) == 3 and value in path and not (logins and value in logins[0]):
                shown = "/".join([*server, shown.split("/", 3)[3].replace(value, name)])
                paths = (shown[: shown.rindex(name)] + name, sent[: sent.rindex(value)] + value)
        address = super().__new__(cls, shown)
        user, _, password = logins[0].partition(":") if logins else ("", "", "")
        address.login = Login(_as_sent(user), _as_sent(password)) if user or password else None
        address.secret_query, address.secret_path = "&".join(parameters), paths
        return address

    @property
    def has_secret(self) -> bool:
        return bool(self.login or self.secret_query or self.secret_path)

    def respelled(self, text: str) -> "Address":
        """Give another address on the same server, with the same secrets."""
        other = str.__new__(Address, text)
        vars(other).update(vars(self))
        return other


def without_secrets(text: str) -> str:
    if "://" in text:
        text = re.sub(_CONDA_TOKEN, r"\1", _with_logins(text, lambda _: ""))
    return _without_parameters(text, [])


def with_logins_escaped(text: str) -> str:
    """Percent-encode each login, so that a `/`, `#` or space in a password does not end the address."""
    return _with_logins(text, lambda login: quote(login, safe=":%${}", errors="surrogateescape") + "@")


def with_query(url: str, parameters: str) -> str:
    start, mark, fragment = url.partition("#")
    return f"{start}{'&' if '?' in start else '?'}{parameters}{mark}{fragment}" if parameters else str(url)


def _as_sent(text: str) -> bytes:
    return unquote_to_bytes(text.encode(errors="surrogateescape"))


def _before_query(url: str) -> str:
    return re.split(r"[?#]", url, maxsplit=1)[0]


def _with_logins(text: str, replacement: Callable[[str], str]) -> str:
    def replace(match: re.Match[str]) -> str:
        scheme, rest = match.groups()
        end = _end_of_login(scheme.lower(), rest) if "@" in rest else -1
        return match[0] if end < 0 else scheme + replacement(rest[:end]) + rest[end + 1 :]

    return re.sub(_ADDRESS, replace, text) if "@" in text else text


def _end_of_login(scheme: str, rest: str) -> int:
    """Find the `@` that ends the login at the start of `rest`, or give -1.

    People paste passwords unescaped, so `me:a/b c@mirror.example/simple` holds a login, while
    `git.example:8443/team/tool.git@v1` holds none.
    """
    authority = re.split(r"[/?#\s]", rest, maxsplit=1)[0]
    end, later = authority.rfind("@"), rest[len(authority) :]
    if scheme in ("ssh://", "file://"):  # ssh needs its user, who is no secret
        return end if ":" in authority[: max(end, 0)] else -1
    host = authority[end + 1 :]
    if not later[:1].strip():  # the address may end here, inside a sentence
        host = host.rstrip(".,:;)>'\"`")
    # `first.last:1234` may be a user and the start of a password, unless a password stands before it.
    has_password = ":" in authority[: max(end, 0)]
    if re.fullmatch(rf"{_FULL_HOST}(:\d+)?" if has_password else rf"{_FULL_HOST}|({_MACHINE}):\d+", host):
        return end
    if ":" in host and not re.fullmatch(r"[^:]*:\d+", host):  # no port, so a password has begun
        ends = [rf"{_FULL_HOST}(?![\w@-])", r"[\w.-]++(?!@)"]
    else:
        # With nothing after it, `v1.x` is more likely a branch than a host.
        may_end_there = ":" in authority and later.count("/") < 2
        ends = [rf"{_FULL_HOST}(/|:\d{'|$' * may_end_there})"]
        may_hold_spaces = ":" in authority and (end >= 0 or "." not in host)
        later = later if may_hold_spaces else re.split(r"\s", later, maxsplit=1)[0]
    found = next(filter(None, (re.search(rf"(?<!\.git)@(?={after})", later) for after in ends)), None)
    return len(authority) + found.start() if found else end


def _without_parameters(text: str, removed: list[str], secrets: Container[str] = ()) -> str:
    def replace(match: re.Match[str]) -> str:
        kept: list[str] = []
        for parameter in match[1].split("&"):
            name, _, value = parameter.partition("=")
            (removed if value in secrets or _is_secret(name, value) else kept).append(parameter)
        return f"?{'&'.join(kept)}" if kept else ""

    return re.sub(_QUERY, replace, text) if "?" in text else str(text)


def _is_secret(name: str, value: str) -> bool:
    """Go by the parameter's name, or else by a value that is long and looks random."""
    if re.fullmatch(_SECRET_NAME, name[:64]) or re.fullmatch(_SIGNING_NAME, name):
        return True
    is_random = re.fullmatch(r"(?=.*\d)(?=.*[a-zA-Z])[\w%+/=~-]{20,}", value, re.ASCII)
    return bool(is_random) and not re.fullmatch(_PUBLIC_NAME, name)
