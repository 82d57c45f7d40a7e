"""fistool beside its alternatives. See docs/performance.md."""
