"""Reading a workbook's sheet. This runs in a process of its own (see `formats/isolation.py`), and so imports little."""
