"""Tables of data: text, workbooks and MAT-files."""

from fistool.data.tables.dataset import Dataset
from fistool.data.tables.reading import Table, read_table

__all__ = ["Dataset", "Table", "read_table"]
