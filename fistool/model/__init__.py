"""The system as a value, with the tables of shapes and operators."""

from fistool.model.formula import Array
from fistool.model.parts import Clause, Connective, Rule, Term, Variable, clause
from fistool.model.system import FIS, mamdani, sugeno

__all__ = ["FIS", "Array", "Clause", "Connective", "Rule", "Term", "Variable", "clause", "mamdani", "sugeno"]
