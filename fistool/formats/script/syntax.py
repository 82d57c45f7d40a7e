"""A script's text as trees, by grammars/matlab.lark, and what can be told of a statement without following it."""

import re
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import lark

from fistool import limits
from fistool.errors import FormatError
from fistool.formats.text_files import plain_lines, require_at_most
from fistool.model.parsing import Parser

#: A tree of the grammar. Its `data` is the rule's name, and its `children` are trees, tokens or None.
Node = Any

_WORDING = {
    terminal: words
    for words, terminals in {
        "a value": "NAME NUMBER NUMBERS TEXT HANDLE LAMBDA LAST LSQB LBRACE LPAR NOT",
        "an operator": "OR_ELSE AND_THEN OR AND COMPARE SIGN TIMES POWER TRANSPOSE COLON FIELD _DOT_PAREN _INDEX_BRACE",
        "a statement": "COMMAND JUMP IF SWITCH FOR WHILE TRY FUNCTION _ARGUMENTS_BLOCK",
        "'end'": "END _ELSEIF _ELSE _CASE _OTHERWISE _CATCH",
        "the end of the line": "_NEWLINE",
    }.items()
    for terminal in terminals.split()
}
_VALUE_ENDS = {"NAME", "NUMBER", "NUMBERS", "TEXT", "HANDLE", "LAST", "FIELD", "TRANSPOSE", "RPAR", "RSQB", "RBRACE"}


class _Brackets(lark.lark.PostLex):
    """Gives each token the meaning that it has inside the brackets that are open."""

    always_accept = ("GAP", "END", "LBRACE")

    def process(self, stream: Iterator[lark.Token]) -> Iterator[lark.Token]:
        brackets: list[str] = []
        follows_value = False
        for count, token in enumerate(stream):
            require_at_most("words and signs", count, limits.MAX_SCRIPT_TOKENS, None)
            if token.type == "GAP":
                if not (follows_value and brackets and brackets[-1] in ("LSQB", "LBRACE")):
                    continue
                token = token.update("COMMA")
            elif token.type == "END" and brackets:
                token = token.update("LAST")
            elif token.type == "LBRACE" and follows_value:
                token = token.update("_INDEX_BRACE")
            if token.type in ("LPAR", "LSQB", "LBRACE", "_INDEX_BRACE", "_DOT_PAREN"):
                brackets.append(token.type)
            elif token.type in ("RPAR", "RSQB", "RBRACE"):
                del brackets[-1:]
            follows_value = token.type in _VALUE_ENDS
            yield token


@cache
def _parser() -> Parser:
    return Parser("matlab.lark", lark.Transformer(), _WORDING, postlex=_Brackets())


def _without_block_comments(text: str) -> str:
    """They nest, which a token's pattern cannot follow."""
    lines, depth = [], 0
    for line in text.split("\n"):
        depth += line.strip() in ("%{", "#{")
        lines.append("" if depth else line)
        if depth and line.strip() in ("%}", "#}"):
            depth -= 1
    return "\n".join(lines)


class Function(NamedTuple):
    parameters: list[str]
    outputs: list[str]
    body: list[Node]
    is_nested: bool = False


class Script(NamedTuple):
    #: The statements outside functions or, in a function file, the first function.
    main: Function
    functions: dict[str, Function]


def parse(text: str, source: str) -> Script:
    items = _parser().parse(_without_block_comments(plain_lines(text, source)), source).children
    has_ends = any(isinstance(item, lark.Token) for item in items)
    functions: dict[str, Function] = {}
    enclosing = [Function([], [], [])]
    for item in items:
        if isinstance(item, lark.Token):
            if len(enclosing) == 1:
                raise FormatError("this 'end' closes nothing", source, item.line)
            enclosing.pop()
        elif item.data == "header":
            if not has_ends:
                del enclosing[1:]
            _, outputs, name, parameters = item.children
            names = [list(map(str, part.children)) if part else [] for part in (parameters, outputs)]
            if name in functions:
                raise FormatError(f"there are two functions called '{name}'", source, name.line)
            functions[name] = Function(names[0], names[1], [], is_nested=len(enclosing) > 1)
            enclosing.append(functions[name])
        else:
            enclosing[-1].body.append(item)
    is_function_file = functions and not enclosing[0].body
    return Script(functions.pop(next(iter(functions))) if is_function_file else enclosing[0], functions)


def unquoted(text: str) -> str:
    return text[1:-1].replace(text[0] * 2, text[0])


def split_target(node: Node) -> tuple[Node, list[Node]]:
    """For a.b(2).c: the node of `a`, and those of `.b`, `(2)` and `.c`."""
    steps = []
    while node.data in ("index", "content", "field"):
        steps.append(node)
        node = node.children[0]
    return node, steps[::-1]


def targets(assignment: Node) -> list[Node]:
    left = assignment.children[0]
    return [each for row in left.children[1:] for each in row.children] if left.data == "matrix" else [left]


class Call(NamedTuple):
    """A name that is used: a function, a script or a variable."""

    name: str
    #: The arguments that are plain text, with None for each of the others.
    words: list[str | None]
    #: The nodes of the arguments, unless it is a command such as `hold on`.
    arguments: list[Node]
    #: Whether it is the whole statement.
    is_statement: bool


class Summary(NamedTuple):
    """What a statement or a condition uses and sets."""

    line: int
    calls: list[Call]
    assigned: list[str]


def summary(node: Node) -> Summary:
    """Of a simple statement or an expression. For a compound statement, it has only the line and a loop's variable."""
    if not hasattr(node, "summary"):  # a loop asks again and again
        node.summary = _summary(node)
    return node.summary


def _summary(node: Node) -> Summary:
    line = next((token.line for token in node.scan_values(lambda each: isinstance(each, lark.Token))), 0)
    if node.data == "command":
        words = re.findall(r"""'[^']*'|"[^"]*"|\S+""", re.sub(r"\.\.\..*\n", " ", node.children[0]))
        name, *rest = [word.strip("'\"") for word in words]
        return Summary(line, [Call(name, list(rest), [], True)], [])
    if node.data in ("if", "switch", "for", "while", "try"):
        return Summary(line, [], [node.children[1]] if node.data == "for" else [])
    whole = node.children[0] if node.data == "expression" else None
    bases = [split_target(each)[0] for each in targets(node)] if node.data == "assignment" else []
    calls, seen = [], set(map(id, bases))
    for each in node.iter_subtrees_topdown():
        callee, *arguments = each.children if each.data == "index" else [each]
        if callee.data == "handle":
            calls.append(Call(callee.children[0][1:].strip(), [None], [], False))
        elif callee.data == "name" and id(callee) not in seen:
            seen.add(id(callee))
            texts = [unquoted(part.children[0]) if part.data == "text" else None for part in arguments]
            calls.append(Call(str(callee.children[0]), texts, arguments, each is whole))
    return Summary(line, calls, [str(base.children[0]) for base in bases if base.data == "name"])


def parts_within(statements: list[Node], in_loop: bool = False) -> Iterator[tuple[Node, bool]]:
    """The statements and conditions at every depth, in order, and whether each is inside a loop among these."""
    for node in statements:
        if node.data != "block":
            yield node, in_loop
        if node.data in ("block", "if", "switch", "for", "while", "try"):
            inner = [each for each in node.children if isinstance(each, lark.Tree)]
            yield from parts_within(inner, in_loop or node.data in ("for", "while"))
