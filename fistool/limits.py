"""Sizes past which input is refused. Each is well above real use; docs/limits.md states them."""

MAX_FIS_BYTES = 32 * 2**20
MAX_FIS_LINES = 500_000
MAX_MAT_BYTES = 512 * 2**20
MAX_NESTING = 100
MAX_RULES = 100_000
MAX_RULE_TEXT = 100_000
MAX_SAMPLES = 100_001
