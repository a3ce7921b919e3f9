"""Why a value does not fit its model, in a user's words and not in those of the library that checks it."""

import re

from pydantic import ValidationError
from pydantic_core import ErrorDetails

NOT_A_NUMBER = "must be a number"
NOT_WHOLE = "must be a whole number"
NOT_AN_OBJECT = "must be a JSON object"
NOT_TRUE_OR_FALSE = "must be true or false"
WORDING = {  # by pydantic's type of error; the fields are those of its context
    "missing": "is missing",
    "extra_forbidden": "is not a known field",
    "string_type": "must be text",
    "string_unicode": "holds a character that is not valid Unicode",
    "string_too_short": "cannot be empty",
    "string_too_long": "can have at most {max_length} characters",
    "string_pattern_mismatch": "cannot hold a line break, a tab or another control character",
    "too_short": "needs at least {min_length} items",
    "too_long": "can have at most {max_length} items",
    "greater_than": "must be above {gt}",
    "greater_than_equal": "must be at least {ge}",
    "less_than": "must be below {lt}",
    "less_than_equal": "can be at most {le}",
    "finite_number": "must be a finite number",
    "float_type": NOT_A_NUMBER,
    "float_parsing": NOT_A_NUMBER,
    "int_type": NOT_WHOLE,
    "int_parsing": NOT_WHOLE,
    "int_from_float": NOT_WHOLE,
    "bool_type": NOT_TRUE_OR_FALSE,
    "bool_parsing": NOT_TRUE_OR_FALSE,
    "list_type": "must be a list",
    "dict_type": NOT_AN_OBJECT,
    "model_type": NOT_AN_OBJECT,
    "model_attributes_type": NOT_AN_OBJECT,
    "literal_error": "must be {expected}",
    "union_tag_invalid": "must have one of the kinds {expected_tags}",
    "union_tag_not_found": "must have a kind",
    "json_invalid": "is not JSON ({error})",
    "value_error": "is not valid: {error}",
}
BRANCH = re.compile(r"[A-Z]\w+|(constrained-|function-)\w+.*|\w+\[.*|str|int|float|bool")  # of a union, in a path


def explain(error: ValidationError) -> str:
    """The first few faults, in one line."""
    return "; ".join(dict.fromkeys(map(_in_words, error.errors()[:5])))


def _in_words(fault: ErrorDetails) -> str:
    """The field's path, and what is wrong with it."""
    path = [str(part) for part in fault["loc"]]
    unknown = [path.pop()] if fault["type"] == "extra_forbidden" else []  # the user's own word, whatever it looks like
    field = ".".join([part for part in path if not BRANCH.fullmatch(part)] + unknown)
    wording = WORDING.get(fault["type"], "is not valid").format_map(fault.get("ctx", {}))
    return f"{field or 'the input'} {wording}".replace("at least 1 items", "at least one item")
