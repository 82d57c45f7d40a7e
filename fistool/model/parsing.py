"""Running a grammar from grammars/, with lark's failures put into words."""

from collections.abc import Iterable, Mapping, Sequence
from importlib import resources
from typing import Any

import lark

from fistool import limits
from fistool.errors import FormatError, excerpt

#: The most that a grammar's own structure puts on the parser's stack, before any nested expression.
_STACK_BEFORE_NESTING = 12


class Parser:
    """An LALR parser that builds its result as it goes.

    `wording` describes the named terminals. `pieces` are the grammar's rules that can also be parsed alone.
    """

    def __init__(
        self,
        grammar: str,
        transformer: lark.Transformer,
        wording: Mapping[str, str],
        pieces: Sequence[str] = (),
        postlex: lark.lark.PostLex | None = None,
    ) -> None:
        text = resources.files("fistool_grammars").joinpath(grammar).read_text(encoding="utf-8")
        self._lark = lark.Lark(text, parser="lalr", transformer=transformer, start=["start", *pieces], postlex=postlex)
        self._wording = {"$END": "the end of the text", **wording}

    def parse(self, text: str, source: str | None = None, start: str = "start") -> Any:
        run = self._lark.parse_interactive(text, start)
        state = run.parser_state
        token = None
        try:
            for token in run.lexer_thread.lex(state):
                state.feed_token(token)
                if len(state.value_stack) > limits.MAX_NESTING + _STACK_BEFORE_NESTING:
                    cause = f"an expression is nested past the limit of {limits.MAX_NESTING} levels"
                    raise FormatError(cause)
            return run.feed_eof(token)
        except FormatError as error:
            raise FormatError(error.cause, source, error.line or (token and token.line) or 1) from None
        except lark.UnexpectedInput as error:
            at_end = isinstance(error, lark.UnexpectedToken) and error.token.type == "$END"
            place = len(text.rstrip()) if at_end else error.pos_in_stream or 0
            rest = text[place : place + 80].partition("\n")[0].strip()
            found = excerpt(rest) if rest else f"the end of the {'text' if at_end else 'line'}"
            cause = f"expected {self._describe(run.accepts() or ['$END'])}, found {found}"
            raise FormatError(cause, source, text.count("\n", 0, place) + 1) from None

    def _describe(self, terminals: Iterable[str]) -> str:
        described = sorted(
            {self._wording.get(name) or repr(self._lark.get_terminal(name).pattern.value) for name in terminals}
        )
        return " or ".join(filter(None, [", ".join(described[:-1]), described[-1]]))
