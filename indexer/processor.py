"""Which instructions this machine's processor has."""

from llvmlite.binding import get_host_cpu_features


def has(instructions: str) -> bool:
    """By their name in LLVM, such as `avx2`."""
    return bool(get_host_cpu_features().get(instructions))
