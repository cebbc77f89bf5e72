"""Keeps the password in an address out of everything that is printed or stored."""

import re

# Up to the last @, since people leave that character in a password unescaped.
_IN_ADDRESS = re.compile(r"(://[^\s:/]*:).*@")
_AS_SETTING = re.compile(r"(?i)([?&]\w*password=)[^&\n]*|(password\s*=\s*)(?:'[^']*'|\S+)")


def redacted(text: str) -> str:
    return _IN_ADDRESS.sub(r"\1***@", _AS_SETTING.sub(r"\1\2***", text))
