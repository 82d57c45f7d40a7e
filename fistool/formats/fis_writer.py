"""From a system to the text of a .fis file, in MATLAB's layout, and from a system or a tree to a .fistree file."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain, compress

from fistool.errors import ModelError, listing, warn
from fistool.formats import fis_syntax
from fistool.formats.fis_reader import SYSTEM_FIELDS
from fistool.formats.foreign.shapes import FIS_NAMES
from fistool.formats.saved_values import function_name
from fistool.formats.text_limits import require_at_most
from fistool.formats.written import Loss, Written
from fistool.limits import MAX_RULE_TEXT
from fistool.model import FIS, Rule, System, Term, Tree, Variable
from fistool.model.categories import as_laid_out
from fistool.model.clauses import Clauses, index_text
from fistool.model.conditions import CompoundRule
from fistool.model.display import rule_texts
from fistool.model.portability import foreign_features, unreadable_in_matlab
from fistool.model.system import require_complete, require_system
from fistool.model.values import number_text, vector_text


def dumps(fis: System) -> str:
    """The text of a .fis file that reads back as an equal system; for a tree, that of a .fistree file."""
    if not isinstance(fis, Tree):
        require_system(fis)
        require_complete(fis)
    text = checked_text(sections(fis))
    if isinstance(fis, FIS) and (reasons := list(unreadable_in_matlab(fis))):
        warn(f"MATLAB will not read this system: {'; '.join(reasons)}")
    return text


def write(fis: FIS) -> Written:
    """A .fis file, which is for MATLAB."""
    losses: list[Loss] = []
    return Written(dumps(within_matlab(fis, losses)), losses)


def within_matlab(fis: FIS, losses: list[Loss]) -> FIS:
    """The nearest system with no feature of another program. What that loses is added to `losses`."""
    if not foreign_features(fis):
        return fis
    from fistool.formats.foreign.for_matlab import for_matlab  # which most runs do not need

    require_complete(fis)
    return for_matlab(fis, losses)


def write_exact(system: System) -> Written:
    """A .fistree file, which holds every feature, and a system that is still being built."""
    head = [] if isinstance(system, Tree) else ["[FISTree]", f"FormatVersion={fis_syntax.NEWEST_VERSION}", ""]
    return Written(checked_text(chain(head, sections(system))))


def sections(system: System) -> Iterator[str]:
    """The lines that `fis_reader.from_sections` reads back as an equal system or tree."""
    return _tree_lines(system) if isinstance(system, Tree) else _lines(system)


def checked_text(lines: Iterable[str]) -> str:
    """The lines as one text, which is refused if it is past the limits for reading."""
    text = "\n".join(lines) + "\n"
    fis_syntax.recognise(text, "the text to be written")
    return text


def _tree_lines(tree: Tree) -> Iterator[str]:
    """Variables are given by position, since names may repeat; a comment names them."""
    yield from ("[FISTree]", f"FormatVersion={fis_syntax.TREE_VERSION}")
    yield from (f"Name={_quoted(tree.name)}", f"NumSystems={len(tree.systems)}")
    for source, target in tree.connections:
        yield f"Connection={source},{target}  % {tree.label(source)} -> {tree.label(target)}"
    yield from (f"Output={port}  % {tree.label(port)}" for port in tree.exposed)
    for member in tree.systems:
        yield from ("", *_lines(member))


def _quoted(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _lines(fis: FIS) -> Iterator[str]:
    if taken := [name for name in fis.functions if function_name(name) != name or name in FIS_NAMES]:
        raise ModelError(f"the function {listing(taken)} would be read as a built-in one: rename it", ("functions",))
    values = {key: getattr(fis, field) for key, field in SYSTEM_FIELDS.items()}
    name, kind, *methods = (f"{key}={_quoted(value)}" for key, value in values.items() if value is not None)
    yield from ("[System]", name, kind, f"Version={3.0 if fis.is_type2 else 2.0}")
    yield from (f"NumInputs={len(fis.inputs)}", f"NumOutputs={len(fis.outputs)}", f"NumRules={len(fis.rules)}")
    yield from methods
    if fis.sampling:
        yield from (f"Samples={fis.sampling.samples}", f"SampledAt={_quoted(fis.sampling.at)}")
    for side, variables in (("Input", fis.inputs), ("Output", fis.outputs)):
        for number, variable in enumerate(variables, 1):
            yield from ("", f"[{side}{number}]", *_variable_lines(variable, side == "Output"))
    yield from ("", "[Rules]")
    yield from _rule_lines(fis)


def _rule_lines(fis: FIS) -> Iterator[str]:
    """Numbers where they can hold the rule, and else words."""
    has_both_sides = fis.inputs and fis.outputs
    in_words = [type(rule) is CompoundRule or not has_both_sides for rule in fis.rules]
    texts = rule_texts(compress(fis.rules, in_words), fis.inputs, fis.outputs) if any(in_words) else []
    require_at_most("characters a rule", max(map(len, texts), default=0), MAX_RULE_TEXT, "the text to be written")
    lines = (f"Rule={_quoted(text)}" for text in texts)
    for rule, is_worded in zip(fis.rules, in_words, strict=True):
        yield next(lines) if is_worded else _rule_line(rule)


def _variable_lines(variable: Variable, is_output: bool) -> Iterator[str]:
    yield f"Name={_quoted(variable.name)}"
    yield f"Range={vector_text(variable.range)}"
    if as_laid_out(variable, is_output).categorical != variable.categorical:
        yield f"%Categorical={variable.categorical:d}"
    if variable.clip:
        yield "LockRange=1"
    if variable.default is not None:
        yield f"Default={_quoted('nan') if variable.default == 'nan' else number_text(variable.fallback)}"
    if any(term.height != 1 for term in variable.terms):
        yield f"Heights={vector_text(term.height for term in variable.terms)}"
    yield f"NumMFs={len(variable.terms)}"
    for number, term in enumerate(variable.terms, 1):
        yield f"MF{number}={_term_value(term)}"


def _term_value(term: Term) -> str:
    value = f"{_quoted(term.name)}:{_quoted(term.shape)},{vector_text(term.params)}"
    if term.lower_scale and term.lower_lag:
        value += f",{vector_text([term.lower_scale])},{vector_text(term.lower_lag)}"
    return value


def _rule_line(rule: Rule) -> str:
    return " ".join(map(index_text, rule.conditions)) + _rule_ending(rule.conclusions, rule.weight, rule.connective)


@lru_cache(maxsize=256)
def _rule_ending(conclusions: Clauses, weight: float, connective: int) -> str:
    return f", {' '.join(map(index_text, conclusions))} ({number_text(weight + 0.0)}) : {connective:d}"
