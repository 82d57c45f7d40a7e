"""Tables of data: text, workbooks and MAT-files."""

from fistool.data.tables.dataset import Dataset
from fistool.data.tables.reading import read_table
from fistool.data.tables.table import Table

__all__ = ["Dataset", "Table", "read_table"]
