"""A system as a LaTeX document: its terms, its rules and its output equation. A tree has its wiring first."""

from collections import Counter
from collections.abc import Iterable, Iterator

from fistool.codegen.latex_math import equation, number, stand_ins, symbol, text
from fistool.codegen.request import ORIGIN, Request
from fistool.engine.batch import Options
from fistool.engine.functions import require_built_in
from fistool.engine.membership import lower_term
from fistool.engine.plan import plan_for
from fistool.model import FIS, Connective, Term, Tree, Variable
from fistool.model.clauses import Clauses
from fistool.model.display import headline
from fistool.model.operators import OPERATORS
from fistool.model.shapes import SHAPES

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
}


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
    fallbacks = list(stand_ins("".join(body)))
    preamble = [
        f"% {ORIGIN}",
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
        return _listed([rf"\item \textbf{{{text(each.name)}}}, ${signals[signal]}$" for each, signal in pairs])

    yield r"\noindent The tree's inputs are"
    yield from named(tree.inputs, range(wiring.input_count))
    yield r"Member $k$ is a function $F_k$ from its inputs $x_i$ to its outputs $y_j$, here written $y^{(k)}_j$."
    yield "The members are evaluated in this order:"
    yield from _listed(
        [
            rf"\item \textbf{{{text(tree.systems[at].name)}}}:"
            rf" ${spelled(wiring.results(at))} = F_{{{at + 1}}}({spelled(wiring.sources[at])})$"
            for at in wiring.order
        ]
    )
    yield "The tree's outputs are"
    yield from named(tree.outputs, wiring.outputs)


def _listed(items: list[str]) -> list[str]:
    """A list, which unlike a table breaks across lines and pages."""
    if not items:
        return []
    return [r"\begin{enumerate}\raggedright\itemsep=0pt", *items, r"\end{enumerate}"]


def _call(shape: str, *arguments: str) -> str:
    return rf"\operatorname{{{shape}}}({arguments[0]}; {', '.join(arguments[1:])})"


def _definition(term: Term, argument: str) -> str:
    if term.shape not in SHAPES:
        *slopes, constant = term.params
        parts = [rf"{number(slope)}\,x_{{{at}}}" for at, slope in enumerate(slopes, 1) if slope]
        parts += [number(constant)] if constant or not parts else []
        return f"$z = {' + '.join(parts).replace('+ -', '- ')}$"
    upper = _call(term.shape, argument, *map(number, term.params))
    if term.lower_scale is None:
        return f"${upper}$"
    narrow = lower_term(term)
    scale = rf"{number(term.lower_scale)} \cdot " if term.lower_scale != 1 else ""
    return f"upper ${upper}$, lower ${scale}{_call(narrow.shape, argument, *map(number, narrow.params))}$"


def _terms(fis: FIS) -> Iterator[str]:
    for side, letter, variables in (("Input", "x", fis.inputs), ("Output", "y", fis.outputs)):
        for at, variable in enumerate(variables, 1):
            name, (low, high) = f"{letter}_{{{at}}}", map(number, variable.range)
            yield rf"\par\noindent {side} \textbf{{{text(variable.name)}}}, ${name} \in [{low}, {high}]$"
            items = [rf"\item \emph{{{text(term.name)}}}: {_definition(term, name)}" for term in variable.terms]
            yield from _listed(items)


def _shapes(fis: FIS) -> Iterator[str]:
    terms = [term for variable in fis.inputs + fis.outputs for term in variable.terms]
    used = {term.shape for term in terms} | {lower_term(term).shape for term in terms if term.lower_scale}
    for shape in SHAPES.values():
        if shape.name in used:
            yield equation(_call(shape.name, "x", *map(symbol, shape.params)), shape.formula)


def _term_labels(variable: Variable) -> list[str]:
    """A term whose name does not tell it apart has its number too."""
    uses = Counter(term.name for term in variable.terms)
    return [
        rf"\emph{{{text(term.name)}}}" + (f" ({at})" if uses[term.name] > 1 or not term.name else "")
        for at, term in enumerate(variable.terms, 1)
    ]


def _clauses(labels: list[list[str]], letter: str, clauses: Clauses) -> Iterator[str]:
    for at, (terms, meaning) in enumerate(zip(labels, clauses, strict=True), 1):
        if meaning:
            power = f"$^{{{number(meaning.power)}}}$" if meaning.power != 1 else ""
            yield f"${letter}_{{{at}}}$ is {'not ' * meaning.negated}{terms[meaning.term]}{power}"


def _rules(fis: FIS) -> Iterator[str]:
    inputs, outputs = (list(map(_term_labels, side)) for side in (fis.inputs, fis.outputs))
    items = []
    for rule in fis.rules:
        joined, empty = (" or ", "never") if rule.connective is Connective.OR else (" and ", "always")
        condition = joined.join(_clauses(inputs, "x", rule.conditions)) or empty
        result = " and ".join(_clauses(outputs, "y", rule.conclusions)) or "nothing"
        weight = f" (weight~${number(rule.weight)}$)" if rule.weight != 1 else ""
        items.append(rf"\item If {condition} then {result}{weight}.")
    yield from _listed(items)


def _operator(word: str, method: str) -> str:
    return equation(rf"\operatorname{{{word}}}(a, b)", OPERATORS[method].formula)


def _strength(fis: FIS) -> Iterator[str]:
    """Only what the rules use is defined."""
    meanings = {each for rule in fis.rules for each in rule.conditions + rule.conclusions if each}
    joining = {rule.connective for rule in fis.rules if sum(map(bool, rule.conditions)) > 1}
    methods = {Connective.AND: fis.and_method, Connective.OR: fis.or_method}
    operators = [_operator(each.name.lower(), method) for each, method in methods.items() if each in joining]
    if any(meaning.negated for meaning in meanings):
        operators.append(r"\[ \operatorname{not}(a) = 1 - a \]")
    if any(meaning.power != 1 for meaning in meanings):
        yield "A power on a term raises its degree to that power, before any \\emph{not}."
    weighted = "its weight (1 unless given) times " if any(rule.weight != 1 for rule in fis.rules) else ""
    yield f"The strength $w_r$ of rule $r$ is {weighted}the degree of its condition{', where' if operators else '.'}"
    yield from operators


def _output(fis: FIS, options: Options) -> Iterator[str]:
    if options.out_of_range == "clip":
        yield "Each input is first clipped to its range."
    yield from _strength(fis)
    if fis.type == "mamdani":
        yield rf"The range of an output $y$ is sampled at $N = {options.samples}$ evenly spaced points $u_j$."
        yield r"With $\mu_r$ the set that rule $r$ concludes, the aggregate at $u_j$ is"
        yield r"\[ m_j = \operatorname*{agg}_r \operatorname{imp}\bigl(\mu_r(u_j), w_r\bigr) \]"
        yield from (_operator("imp", fis.imp_method), _operator("agg", fis.agg_method))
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
    words = {"midpoint": "the midpoint of its range", "nan": "undefined", "error": "undefined"}
    fallback = words.get(str(options.no_rule)) or f"${number(float(options.no_rule))}$"
    yield f"Where no rule fires, $y$ is {fallback}."
