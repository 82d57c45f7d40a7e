"""Tables of data: text, workbooks and MAT-files."""

from fistool.formats.tables.reading import read_table
from fistool.formats.tables.selection import Dataset
from fistool.formats.tables.table import Table

__all__ = ["Dataset", "Table", "read_table"]
