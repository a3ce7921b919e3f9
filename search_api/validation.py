"""pydantic's verdicts as one line."""

from pydantic import ValidationError


def explain(error: ValidationError) -> str:
    return "; ".join(
        f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}".removeprefix(": ") for fault in error.errors()[:5]
    )
