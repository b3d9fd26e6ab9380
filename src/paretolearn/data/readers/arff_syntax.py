"""ARFF's quoting, comments and lists of values."""

import re

QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""

_QUOTED = re.compile(QUOTED)
# A quote or a % counts only where a value could begin, so that O'Brien and 50% are plain values.
_QUOTED_OR_COMMENT = re.compile(rf"""(?<![^\s,{{])({QUOTED})|(?<![^\s,}}'"])%.*""")
_UP_TO_COMMA = re.compile(rf"(\s*+(?:\d++\s++)?(?:{QUOTED})\s*+|[^,]*+),")
_WORD = re.compile(rf"{QUOTED}|[^\s,]+")
_ESCAPE = re.compile(r"\\(u[0-9a-fA-F]{4}|.)")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t"}


def without_comment(line: str) -> str:
    """`line` without its comment and the space around it."""
    if "%" in line:
        line = _QUOTED_OR_COMMENT.sub(lambda match: match[1] or "", line)
    return line.strip()


def split_at_commas(text: str) -> list[str]:
    """The parts of `text` between commas that are outside quotes, as they were written."""
    if "'" in text or '"' in text:
        return _UP_TO_COMMA.findall(text + ",")
    return text.split(",")


def split_words(text: str) -> list[str]:
    """The parts of `text` between spaces or commas, which is how Weka itself splits."""
    return _WORD.findall(text)


def unquote(token: str) -> str:
    """The text that `token` stands for."""
    token = token.strip()
    if not token.startswith(("'", '"')):
        return token
    if not _QUOTED.fullmatch(token):
        raise ValueError(f"the quotes in {token[:60]} do not match")
    return _ESCAPE.sub(_unescape, token[1:-1])


def _unescape(match: re.Match[str]) -> str:
    escape = match[1]
    if len(escape) == 1:
        return _ESCAPED.get(escape, escape)
    point = int(escape[1:], 16)
    return match[0] if 0xD800 <= point <= 0xDFFF else chr(point)  # half a pair is no character
