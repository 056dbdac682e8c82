"""Reads a campaign's YAML, and words what is wrong with it by file and key."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from uplift_core.errors import CampaignError

MAX_FILE_BYTES = 256 * 1024
# By the first word of pydantic's error type, where its own message gives no example.
_EXPECTED = {
    "date": "a date such as 2027-03-31",
    "float": "a number such as 1200.5",
    "list": "a list such as [recency, spend]",
}


def read_document(path: Path) -> Any:
    """Every scalar comes back as text, so arms named `010`, `no` or `1.50` keep their spelling."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise CampaignError(f"{path}: a campaign file may have at most {MAX_FILE_BYTES // 1024} KiB.")
        content = path.read_bytes()
        document = YAML(typ="base").load(content)
    except OSError as error:
        raise CampaignError(f"{path}: cannot read the campaign file: {error.strerror}.") from None
    except MarkedYAMLError as error:
        line = error.problem_mark.line + 1
        raise CampaignError(f"{path}, line {line}: not valid YAML: {_explain_syntax(error, content)}") from None
    except YAMLError as error:
        raise CampaignError(f"{path}: not YAML text; save it as UTF-8. {str(error).splitlines()[0]}") from None
    except RecursionError:
        raise CampaignError(f"{path}: the YAML is nested too deeply.") from None
    if not document:
        raise CampaignError(f"{path}: the campaign file is empty. It needs `name`, `control`, `arms` and `features`.")
    return document


def _explain_syntax(error: MarkedYAMLError, content: bytes) -> str:
    problem = "indent with spaces, not tabs." if "character '\\t'" in error.problem else f"{error.problem}."
    for number, line in enumerate(content.splitlines(), start=1):
        if "\N{NO-BREAK SPACE}".encode() in line:
            return f"{problem} Line {number} holds a no-break space; type a plain space there."
    return problem


def explain(error: ValidationError, origin: str, known_keys: Iterable[str]) -> CampaignError:
    keys = list(known_keys)
    return CampaignError("\n".join(f"{origin}: {_explain_one(problem, keys)}" for problem in error.errors()))


def _explain_one(problem: ErrorDetails, known_keys: list[str]) -> str:
    key = ".".join(str(part) for part in problem["loc"])
    if problem["type"] == "extra_forbidden":
        typed = str(problem["loc"][-1])
        if typed.isdigit():
            return f"{key}: unknown key. Write decimals with a point and thousands without a comma: 1200.5."
        similar = [name for name in get_close_matches(typed.lower(), known_keys, n=1) if name != typed]
        return f"{key}: unknown key." + (f" Did you mean {similar[0]!r}?" if similar else "")
    if problem["type"] == "missing":
        return f"{key}: this key is required."
    if problem["type"] == "model_type":
        message = "expected keys with values, such as `name: autumn` or `{percent: 10}`."
    elif problem["type"] == "value_error":
        message = problem["msg"].removeprefix("Value error, ")
    else:
        found = f", not {problem['input']!r}" if isinstance(problem["input"], str | int | float) else ""
        expected = _EXPECTED.get(problem["type"].split("_")[0])
        message = f"should be {expected}{found}." if expected else f"{problem['msg'].removeprefix('Input ')}{found}."
    return f"{key}: {message}" if key else message
