"""Errors and caveats as the command shows them: with flags in place of Python's keywords."""

import ast
import re
import shlex
from collections.abc import Collection

# Quoted text is the user's own, and is matched only to be passed over.
_KEYWORD = re.compile(r"(?<!\w)'[^'\n]*'|`(?P<name>\w+)(?:=(?P<value>[^`]+))?`")


def with_flags(message: str, flags: Collection[str]) -> str:
    """Spell as a flag each keyword in backticks that has one.

    >>> with_flags("Give `case='keep'` or `cluster=[]`, not `x`.", ["--case", "--cluster"])
    "Give --case keep or --cluster '', not `x`."
    >>> with_flags("Add `missing={'a': 0, 'b c': 1}`.", ["--missing"])
    "Add --missing a=0 --missing 'b c=1'."
    """

    def spelt(match: re.Match[str]) -> str:
        flag = f"--{match['name']}".replace("_", "-")
        if flag not in flags:
            return match[0]
        try:
            value = ast.literal_eval(match["value"] or "True")
        except (ValueError, SyntaxError):
            return match[0]
        if value is True:
            return flag
        if isinstance(value, dict):
            return " ".join(shlex.join([flag, f"{k}={v}"]) for k, v in value.items())
        values = value if isinstance(value, list | tuple) else [value]
        return shlex.join([flag, *map(str, values or [""])])

    return _KEYWORD.sub(spelt, message)
