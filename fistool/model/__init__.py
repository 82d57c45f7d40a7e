"""The system as a value, with the tables of shapes and operators."""

from fistool.model.clauses import Clause, clause
from fistool.model.parts import Connective, Rule, Term, Variable
from fistool.model.shapes import Array
from fistool.model.system import FIS, mamdani, sugeno
from fistool.model.trees import System, Tree, tree

__all__ = [
    "FIS",
    "Array",
    "Clause",
    "Connective",
    "Rule",
    "System",
    "Term",
    "Tree",
    "Variable",
    "clause",
    "mamdani",
    "sugeno",
    "tree",
]
