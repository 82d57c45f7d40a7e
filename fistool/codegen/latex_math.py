"""Formulas, numbers and names, spelled in LaTeX."""

import ast
import re
import unicodedata
from collections.abc import Iterable

from fistool.model import shapes
from fistool.model.portability import printable

_SIGNS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: r"\cdot",
    ast.Eq: "=",
    ast.Lt: "<",
    ast.LtE: r"\le",
    ast.Gt: ">",
    ast.GtE: r"\ge",
}
_SUM, _PRODUCT, _FRACTION, _ATOM = range(1, 5)

_SPECIAL = {character: f"\\{character}" for character in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "^": r"\textasciicircum{}",
    "~": r"\textasciitilde{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    # In braces, these cannot be an option of the command before them, or join their neighbours in a ligature.
    **{character: f"{{{character}}}" for character in "[]*`"},
}
#: The Greek letters that TeX has a command for, each with its name.
_GREEK = {
    letter: word.title() if letter.isupper() else word
    for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"
    for word in [unicodedata.name(letter).split()[-1].lower().replace("lamda", "lambda")]
}


def text(name: str) -> str:
    return "".join(_SPECIAL.get(each, each) for each in unicodedata.normalize("NFC", printable(name)))


def stand_ins(document: str) -> Iterable[str]:
    """Preamble lines that keep pdfLaTeX going at a character that it has no font for."""
    for character in sorted(each for each in set(document) if not each.isascii()):
        code = f"{ord(character):04X}"
        shown = rf"\ensuremath{{\{_GREEK[character]}}}" if character in _GREEK else rf"{{\tiny[U+{code}]}}"
        yield rf"\ifcsname u8:\detokenize{{{character}}}\endcsname\else\DeclareUnicodeCharacter{{{code}}}{{{shown}}}\fi"


def number(value: float) -> str:
    """To six digits."""
    return re.sub(r"e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", f"{value + 0.0:.6g}").replace("inf", r"\infty")


def symbol(name: str) -> str:
    """`sigma1` as a Greek letter with an index."""
    word = name.rstrip("0123456789")
    letter = f"\\{word}" if word in _GREEK.values() else word
    return letter if word == name else f"{letter}_{{{name.removeprefix(word)}}}"


def equation(left: str, source: str) -> str:
    """A formula from the tables of shapes and operators, displayed. Choices within it get a line each."""
    speller = _Speller()
    displays = [f"{left} = {speller.whole(shapes.parse(source))}"]
    for at, part in enumerate(speller.parts, 1):  # which may grow on the way
        displays.append(rf"\text{{{'where' if at == 1 else 'and'} }} f_{{{at}}} = {speller.whole(part)}")
    return "\n".join(rf"\[ {display} \]" for display in displays)


class _Speller:
    def __init__(self) -> None:
        self.parts: list[ast.expr] = []

    def whole(self, node: ast.expr) -> str:
        if not isinstance(node, ast.IfExp):
            return self._spell(node)
        cases: list[str] = []
        while isinstance(node, ast.IfExp):
            word = "else if" if cases else "if"
            cases.append(rf"{self._spell(node.body)} & \text{{{word} }} {self._spell(node.test)}")
            node = node.orelse
        cases.append(rf"{self._spell(node)} & \text{{otherwise}}")
        return "\\begin{cases}\n  " + " \\\\\n  ".join(cases) + "\n\\end{cases}"

    def _spell(self, node: ast.expr, within: int = 0) -> str:
        """In parentheses if it binds less tightly than `within`."""
        spell, binding = self._spell, _ATOM
        match node:
            case ast.Constant(value=int(value) | float(value)):
                spelled = number(value)
            case ast.Name(id=name):
                spelled = symbol(name)
            case ast.IfExp():
                self.parts.append(node)
                spelled = f"f_{{{len(self.parts)}}}"
            case ast.Call(func=ast.Name(id="abs"), args=[argument]):
                spelled = rf"\left|{spell(argument)}\right|"
            case ast.Call(func=ast.Name(id=name), args=arguments):
                spelled = rf"\{name}\left({', '.join(map(spell, arguments))}\right)"
            case ast.UnaryOp(op=ast.USub(), operand=operand):
                spelled, binding = f"-{spell(operand, _PRODUCT)}", _PRODUCT
            case ast.BinOp(left=left, op=ast.Div(), right=right):
                spelled, binding = rf"\frac{{{spell(left)}}}{{{spell(right)}}}", _FRACTION
            case ast.BinOp(left=left, op=ast.Pow(), right=right):
                spelled, binding = f"{spell(left, _ATOM)}^{{{spell(right)}}}", _FRACTION
            case ast.BinOp(left=left, op=op, right=right):
                binding = _PRODUCT if isinstance(op, ast.Mult) else _SUM
                spelled = f"{spell(left, binding)} {_SIGNS[type(op)]} {spell(right, binding + 1)}"
            case ast.Compare(left=left, ops=[comparison], comparators=[right]):
                spelled = f"{spell(left)} {_SIGNS[type(comparison)]} {spell(right)}"
            case _:
                raise NotImplementedError(ast.unparse(node))
        return rf"\left({spelled}\right)" if binding < within else spelled
