"""A system as a LaTeX document: its terms, its rules and its output equation. A tree has its wiring first."""

import ast
import html.entities
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator

from fistool.codegen import ORIGIN, Request
from fistool.display import printable
from fistool.engine.arrays import require_built_in
from fistool.engine.firing import lower_term
from fistool.engine.options import Options
from fistool.engine.plan import plan_for
from fistool.model import FIS, Term, Tree, Variable, shapes
from fistool.model.clauses import Clause
from fistool.model.conditions import NEUTRAL, Compound, Condition, Statement, condition_of, walk
from fistool.model.display import headline
from fistool.model.operators import MODIFIERS, OPERATORS
from fistool.model.sampling import chosen_sampling
from fistool.model.shapes import CONSEQUENTS, EVERY_SHAPE, POLYLINE

# Formulas, numbers and names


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
_GREEK = {letter: html.entities.codepoint2name[ord(letter)] for letter in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΥΦΨΩ"}


def text(name: str) -> str:
    """A user's name, escaped for LaTeX."""
    return "".join(_SPECIAL.get(each, each) for each in unicodedata.normalize("NFC", printable(name)))


def _character_fallbacks(document: str) -> Iterable[str]:
    """Preamble lines that keep pdfLaTeX going at a character that it has no font for."""
    for character in sorted(each for each in set(document) if not each.isascii()):
        code = f"{ord(character):04X}"
        shown = rf"\ensuremath{{\{_GREEK[character]}}}" if character in _GREEK else rf"{{\tiny[U+{code}]}}"
        yield rf"\ifcsname u8:\detokenize{{{character}}}\endcsname\else\DeclareUnicodeCharacter{{{code}}}{{{shown}}}\fi"


def number(value: float) -> str:
    """A number to six significant digits, for math mode."""
    return re.sub(r"e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", f"{value + 0.0:.6g}").replace("inf", r"\infty")


def symbol(name: str) -> str:
    """A parameter's name for math mode: `sigma1` becomes a Greek letter with an index."""
    word = name.rstrip("0123456789")
    letter = f"\\{word}" if word in _GREEK.values() else word
    return letter if word == name else f"{letter}_{{{name.removeprefix(word)}}}"


def equation(left: str, source: str) -> str:
    """A formula from the tables of shapes and operators, displayed. Choices within it get a line each."""
    printer = _FormulaPrinter()
    displays = [f"{left} = {printer.whole(shapes.parse(source))}"]
    for at, part in enumerate(printer.parts, 1):  # which may grow on the way
        displays.append(rf"\text{{{'where' if at == 1 else 'and'} }} f_{{{at}}} = {printer.whole(part)}")
    return "\n".join(rf"\[ {display} \]" for display in displays)


class _FormulaPrinter:
    """Prints a formula's syntax tree. An inner choice is printed as f_1, f_2 and so on, and kept in `parts`."""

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


# The document

_PEAKS = r"M = \{u_j : m_j = \max_l m_l\}"
_DEFUZZIFIERS = {
    "wtaver": r"y = \frac{\sum_r w_r z_r}{\sum_r w_r}",
    "wtsum": r"y = \sum_r w_r z_r",
    "centroid": r"y = \frac{\sum_j m_j u_j}{\sum_j m_j}",
    "centroid_integral": r"y = \frac{\sum_j h_j m_j u_j}{\sum_j h_j m_j},"
    r" \qquad h_1 = h_N = \tfrac{1}{2}, \quad h_j = 1 \text{ otherwise}",
    "bisector": r"y = \min\Bigl\{u_k : \sum_{j \le k} m_j \ge \tfrac{1}{2} \sum_j m_j\Bigr\}",
    "mom": rf"y = \frac{{1}}{{|M|}} \sum_{{u \in M}} u, \qquad {_PEAKS}",
    "som": rf"y = \operatorname*{{arg\,min}}_{{u \in M}} |u|, \qquad {_PEAKS}",
    "lom": rf"y = \operatorname*{{arg\,max}}_{{u \in M}} |u|, \qquad {_PEAKS}",
    "leftmost": rf"y = \min M, \qquad {_PEAKS}",
    "rightmost": rf"y = \max M, \qquad {_PEAKS}",
    "mom_first": rf"y = \text{{the middle of the first unbroken run in }} {_PEAKS}",
    "cogs": r"y = \frac{\sum_t m_t z_t}{\sum_t m_t}",
}
_PLACES = {"ends": "evenly spaced points", "middles": "middles of equal cells", "starts": "starts of equal cells"}


def files(request: Request) -> dict[str, str]:
    system = request.system
    require_built_in(system)
    plan_for(system)  # refuses what cannot be evaluated
    if isinstance(system, Tree):
        body = [rf"\noindent {text(headline(system))}.", "", r"\section*{Wiring}", *_wiring(system)]
        for at, member in enumerate(system.systems, 1):
            body += ["", rf"\section*{{Member {at}}}", *_system(member, request.options)]
    else:
        body = list(_system(system, request.options))
    fallbacks = list(_character_fallbacks("".join(body)))
    preamble = [
        f"% {ORIGIN}",
        *(f"% {printable(line)}" for line in request.gap_lines()),
        "% To use it in a paper, copy what is inside the document environment; it needs only amsmath.",
        r"\documentclass{article}",
        r"\usepackage{amsmath}",
        *([r"\ifdefined\Umathcode\else", r"\usepackage[T1]{fontenc}", *fallbacks, r"\fi"] if fallbacks else []),
    ]
    return {".tex": "\n".join([*preamble, r"\begin{document}", *body, r"\end{document}", ""])}


def _system(fis: FIS, options: Options) -> Iterator[str]:
    sections = {"Terms": _terms(fis), "Shapes": _shapes(fis), "Rules": _rules(fis), "Output": _output(fis, options)}
    yield rf"\noindent {text(headline(fis))}."
    for title, section in sections.items():
        yield from ("", rf"\subsection*{{{title}}}", *section)


def _wiring(tree: Tree) -> Iterator[str]:
    """The tree as equations between its inputs $v$ and its members' outputs."""
    wiring = tree.wiring
    signals = [
        f"y^{{({port.member + 1})}}_{{{port.variable + 1}}}" if port.is_output else f"v_{{{at}}}"
        for at, port in enumerate(wiring.ports, 1)
    ]

    def spelled(numbers: Iterable[int]) -> str:
        return r",\allowbreak ".join(signals[signal] for signal in numbers)

    def named(variables: Iterable[Variable], numbers: Iterable[int]) -> list[str]:
        pairs = zip(variables, numbers, strict=True)
        return _enumerate([rf"\item \textbf{{{text(each.name)}}}, ${signals[signal]}$" for each, signal in pairs])

    yield r"\noindent The tree's inputs are"
    yield from named(tree.inputs, range(wiring.input_count))
    yield r"Member $k$ is a function $F_k$ from its inputs $x_i$ to its outputs $y_j$, here written $y^{(k)}_j$."
    yield "The members are evaluated in this order:"
    yield from _enumerate(
        [
            rf"\item \textbf{{{text(tree.systems[at].name)}}}:"
            rf" ${spelled(wiring.results(at))} = F_{{{at + 1}}}({spelled(wiring.sources[at])})$"
            for at in wiring.order
        ]
    )
    yield "The tree's outputs are"
    yield from named(tree.outputs, wiring.outputs)


def _enumerate(items: list[str]) -> list[str]:
    """A list, which unlike a table breaks across lines and pages."""
    if not items:
        return []
    return [r"\begin{enumerate}\raggedright\itemsep=0pt", *items, r"\end{enumerate}"]


def _call(shape: str, *arguments: str) -> str:
    return rf"\operatorname{{{shape}}}({arguments[0]}; {', '.join(arguments[1:])})"


def _definition(term: Term, argument: str) -> str:
    height = rf"{number(term.height)} \cdot " if term.height != 1 else ""
    if term.shape == POLYLINE:
        points = (f"$({number(x)}, {number(y)})$" for x, y in zip(term.params[::2], term.params[1::2], strict=True))
        times = f"${number(term.height)}$ times " if term.height != 1 else ""
        return f"{times}the line through {', '.join(points)}, flat past its ends"
    if term.shape in CONSEQUENTS:
        *slopes, constant = term.params
        parts = [rf"{number(slope)}\,x_{{{at}}}" for at, slope in enumerate(slopes, 1) if slope]
        parts += [number(constant)] if constant or not parts else []
        return f"$z = {' + '.join(parts).replace('+ -', '- ')}$"
    upper = _call(term.shape, argument, *map(number, term.params))
    if term.lower_scale is None:
        return f"${height}{upper}$"
    lower = lower_term(term)
    scale = rf"{number(term.lower_scale)} \cdot " if term.lower_scale != 1 else ""
    return f"upper ${upper}$, lower ${scale}{_call(lower.shape, argument, *map(number, lower.params))}$"


def _terms(fis: FIS) -> Iterator[str]:
    for side, letter, variables in (("Input", "x", fis.inputs), ("Output", "y", fis.outputs)):
        for at, variable in enumerate(variables, 1):
            name, (low, high) = f"{letter}_{{{at}}}", map(number, variable.range)
            yield rf"\par\noindent {side} \textbf{{{text(variable.name)}}}, ${name} \in [{low}, {high}]$"
            if variable.clip:
                yield "(a value outside is clipped)"
            if variable.default is not None:
                yield f"with the default ${number(variable.fallback)}$".replace("$nan$", "NaN")
            items = [rf"\item \emph{{{text(term.name)}}}: {_definition(term, name)}" for term in variable.terms]
            yield from _enumerate(items)


def _shapes(fis: FIS) -> Iterator[str]:
    terms = [term for variable in fis.inputs + fis.outputs for term in variable.terms]
    used = {term.shape for term in terms} | {lower_term(term).shape for term in terms if term.lower_scale}
    for shape in EVERY_SHAPE.values():
        if shape.name in used:
            yield equation(_call(shape.name, "x", *map(symbol, shape.params)), shape.formula)


def _term_labels(variable: Variable) -> list[str]:
    """The terms' names. One that is empty or repeated is followed by its number."""
    uses = Counter(term.name for term in variable.terms)
    return [
        rf"\emph{{{text(term.name)}}}" + (f" ({at})" if uses[term.name] > 1 or not term.name else "")
        for at, term in enumerate(variable.terms, 1)
    ]


def _clause(labels: list[list[str]], letter: str, at: int, clause: Clause) -> str:
    power = f"$^{{{number(clause.power)}}}$" if clause.power != 1 else ""
    return f"${letter}_{{{at + 1}}}$ is {'not ' if clause.negated else ''}{labels[at][clause.term]}{power}"


def _condition(labels: list[list[str]], condition: Condition, is_inner: bool = False) -> str:
    if isinstance(condition, Statement):
        return _clause(labels, "x", *condition)
    if not isinstance(condition, Compound):
        return {1.0: "always", 0.0: "never"}.get(condition) or f"${number(condition)}$"
    operation, parts = condition
    spelled = [_condition(labels, part, operation in NEUTRAL) for part in parts]
    if operation not in NEUTRAL:
        return f"{text(operation)}({', '.join(spelled)})"
    joined = f" {operation} ".join(spelled)
    return f"({joined})" if is_inner else joined


def _rules(fis: FIS) -> Iterator[str]:
    inputs, outputs = (list(map(_term_labels, side)) for side in (fis.inputs, fis.outputs))
    items = []
    for rule in fis.rules:
        condition = _condition(inputs, condition_of(rule))
        conclusions = [_clause(outputs, "y", at, clause) for at, clause in enumerate(rule.conclusions) if clause]
        result = " and ".join(conclusions) or "nothing"
        weight = f" (weight~${number(rule.weight)}$)" if rule.weight != 1 else ""
        items.append(rf"\item If {condition} then {result}{weight}.")
    yield from _enumerate(items)


def _operator(word: str, method: str) -> str:
    return equation(rf"\operatorname{{{word}}}(a, b)", OPERATORS[method].formula)


def _strength(fis: FIS) -> Iterator[str]:
    """The definition of a rule's strength, and of each operator that the rules use."""
    parts = [part for rule in fis.rules for part in walk(condition_of(rule))]
    clauses = {part.clause for part in parts if isinstance(part, Statement)}
    clauses.update(each for rule in fis.rules for each in rule.conclusions if each)
    used = {part.operation for part in parts if isinstance(part, Compound)}
    methods = {"and": fis.and_method, "or": fis.or_method} | {name: name for name in OPERATORS}
    operators = [_operator(text(word), method) for word, method in methods.items() if word in used]
    hedges = (each for each in MODIFIERS.values() if each.name in used - {"not"})
    operators += [equation(rf"\operatorname{{{each.name}}}(a)", each.formula) for each in hedges]
    if "not" in used or any(clause.negated for clause in clauses):
        operators.append(r"\[ \operatorname{not}(a) = 1 - a \]")
    if any(clause.power != 1 for clause in clauses):
        yield "A power on a term raises its degree to that power, before any \\emph{not}."
    weighted = "its weight (1 unless given) times " if any(rule.weight != 1 for rule in fis.rules) else ""
    yield f"The strength $w_r$ of rule $r$ is {weighted}the degree of its condition{', where' if operators else '.'}"
    yield from operators


def _output(fis: FIS, options: Options) -> Iterator[str]:
    if options.out_of_range == "clip":
        yield "Each input is first clipped to its range."
    yield from _strength(fis)
    if fis.type == "mamdani":
        count, place = chosen_sampling(fis.sampling, options.samples)
        yield rf"The range of an output $y$ is sampled at $N = {count}$ {_PLACES[place]} $u_j$."
        yield r"With $\mu_r$ the set that rule $r$ concludes, the aggregate at $u_j$ is"
        yield r"\[ m_j = \operatorname*{agg}_r \operatorname{imp}\bigl(\mu_r(u_j), w_r\bigr) \]"
        yield from (_operator("imp", fis.imp_method), _operator("agg", fis.agg_method))
    elif fis.defuzz_method == "cogs":
        yield r"For an output $y$, let $z_t$ be the value of term $t$, and $m_t = \operatorname*{agg}_r w_r$"
        yield from ("over the rules that conclude it, where", _operator("agg", fis.agg_method))
    else:
        none = "" if all(all(rule.conclusions) for rule in fis.rules) else ", or 0 if it has none"
        yield f"For an output $y$, let $z_r$ be the value of the consequent of rule $r${none}."
        if any(each and each.power != 1 for rule in fis.rules for each in rule.conclusions):
            yield "Where that consequent has the power $p$, $w_r^{1/p}$ takes the place of $w_r$."
    if fis.is_type2:
        weight, point = ("m_j", "u_j") if fis.type == "mamdani" else ("w_r", "z_r")
        mean = rf"\frac{{\sum_{point[-1]} {weight} {point}}}{{\sum_{point[-1]} {weight}}}"
        yield rf"The lower and the upper terms give each ${weight}$ an interval. Over all values within these,"
        yield rf"\[ y = \frac{{1}}{{2}} \left(\min {mean} + \max {mean}\right) \]"
    else:
        yield rf"Then \[ {_DEFUZZIFIERS[fis.defuzz_method]} \]"
    words = {"midpoint": options.fallback_text(fis), "nan": "undefined", "error": "undefined"}
    fallback = words.get(str(options.no_rule)) or f"${number(float(options.no_rule))}$"
    yield f"Where no rule fires, $y$ is {fallback}."
