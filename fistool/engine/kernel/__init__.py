"""The row kernel: inference for one row, written once, from which machine code, C and plain Python are made."""
