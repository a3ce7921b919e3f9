"""The third stage: scores of different kinds become one."""
