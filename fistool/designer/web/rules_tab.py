"""The Rules tab: the rules as text with each mistake on its line, a form that writes one, and the table."""

from collections.abc import Callable
from functools import partial
from itertools import islice
from typing import Any

from nicegui import events, ui
from nicegui.elements import codemirror  # noqa: F401 (it serves the library that the editor imports)

from fistool.designer import geometry
from fistool.designer.rules import cells, concluding, has_table, set_cell, unread
from fistool.designer.state import State
from fistool.designer.web import Tab
from fistool.designer.web.widgets import box, button, by_number, card, hint, problem, select
from fistool.errors import counted
from fistool.model import FIS, Rule, Variable
from fistool.model.display import rule_texts

_MOST_MARKS = 100
#: More new lines than this are read as a job, so that the page stays alive.
_QUICK_LINES = 1500


class _Editor(ui.element, component="rule_editor.js"):
    pass


class _RuleGrid(ui.element, component="rule_grid.js"):
    pass


class RulesTab(Tab):
    shows_member = True
    _editor: _Editor | None = None

    def build(self) -> None:
        self.session.state.require_both_sides()
        fis, draft = self.fis, self.session.state.drafts.get(self.member)
        can_tabulate = has_table(fis) and not draft
        is_table = can_tabulate and self.form.get("rules_view") == "table"
        if not is_table:
            with box("side stack"), card("Add a rule"):
                self._build_form(fis)
        with card("Rules", "fill") as heading:
            with heading:
                self._views = None
                if can_tabulate:
                    self._views = self.form.toggle("rules_view", {"text": "Text", "table": "Table"}, self.page.show)
                self._count, self._problem = hint(counted(len(fis.rules), "rule")), problem().classes("name")
                ui.space()
            if is_table:
                return self._build_table(fis, heading)
            with heading:
                discard = partial(self.page.act, partial(State.without_draft, member=self.member))
                self._discard = button("Discard what I typed", discard).props("dense flat no-wrap")
            self._pieces: list[str] = []
            self._is_locked = False
            self._editor = _Editor().classes("scrolls rules").on("typed", self._typed)
            self._editor.props.update(
                text=draft.text if draft else "\n".join(fis.rule_texts()), mistakes=self._report()
            )
            hint("One a line, such as: if a is low and b is not high then c is medium (0.5). Ctrl-F searches.")

    def _build_form(self, fis: FIS) -> None:
        def pick(variable: Variable, can_negate: bool) -> ui.select:
            names = by_number([term.name for term in variable.terms])
            negated = {-number: f"not {name}" for number, name in names.items()} if can_negate else {}
            return select(variable.name, {0: "–", **names, **negated}, 0)

        def add() -> None:
            rule = Rule([each.value for each in conditions], [each.value for each in results], 1.0, joint.value)
            fault.text = "" if any(rule.conditions) and any(rule.conclusions) else "Choose a term on each side."
            if not fault.text and fis.type == "sugeno" and not all(rule.conclusions):
                fault.text = "Choose a term for every output: a Sugeno rule that leaves one out gives it 0."
            if not fault.text and self._editor:
                self.page.do(self.session.require_idle)
                if not self.session.job:
                    self._editor.run_method("append", *rule_texts([rule], fis.inputs, fis.outputs))

        with box("line"):
            hint("If").classes("grow")
            joint = ui.toggle(["and", "or"], value="and").props("no-caps unelevated dense padding='0 12px'")
        conditions = [pick(variable, True) for variable in fis.inputs]
        hint("Then")
        results = [pick(variable, fis.type == "mamdani") for variable in fis.outputs]
        button("Add rule", add, "add", main=True)
        fault = problem()

    def follow_job(self) -> None:
        if self._editor and self._is_locked != bool(self.session.job):
            self._is_locked = not self._is_locked
            self._editor.run_method("setLocked", self._is_locked)
            self._count.text = "The rules can be edited when it is over" if self._is_locked else self._count.text

    def _typed(self, event: events.GenericEventArguments) -> None:
        self._pieces.append(event.args["piece"])
        if not event.args["last"]:
            return
        text, member, self._pieces = "".join(self._pieces), self.member, []
        if unread(self.fis, text) > _QUICK_LINES:
            return self.page.start("Reading the rules", lambda state, _: state.typed(member, text))
        with self.session.reporting():
            # Typing on one line is one step for undo, but goes on from the last valid rules, not from the step's start.
            present, line = self.session.state, event.args["line"]
            self.session.apply(lambda _: present.typed(member, text), gesture=(self, line) if line else None)
        self.page.refresh(tab_is_current=True)
        event.sender.run_method("mark", event.args["version"], self._report())

    def _report(self) -> dict[str, str]:
        """Say how things stand, and give the mistakes to mark."""
        draft = self.session.state.drafts.get(self.member)
        self._count.text = counted(len(self.fis.rules), "rule") + (" in the system" if draft else "")
        self._problem.text, self._discard.visible = f"The text has {draft}" if draft else "", bool(draft)
        if self._views:
            self._views.visible = not draft
        return {str(line): cause for line, cause in islice(draft.mistakes.items(), _MOST_MARKS)} if draft else {}

    def _build_table(self, fis: FIS, heading: ui.element) -> None:
        output = rule_table(self, heading, lambda: self._count.set_text(counted(len(self.fis.rules), "rule")))
        hint(
            f"Each cell is a rule, and holds its term of {fis.output_names[output]}. Type the term, or click twice"
            " for a list. The arrow keys move, and Delete removes the rule."
        )
        if others := cells(fis).get(None):
            hint(
                f"{counted(len(others), 'rule')} with “or”, “not”, a hedge or only one input cannot stand in a cell."
                " They hold too, and Text shows them."
            ).classes("caution")


def rule_table(tab: Tab, heading: ui.element, then: Callable[[], object]) -> int:
    """Draw the table of the output that the heading chooses, and give its position. `then` follows each edit."""

    def choose(event: events.GenericEventArguments) -> None:
        """The table stays in place, with its focus and its scrolling, as the next key may be on its way."""
        cell, term = (event.args["row"], event.args["column"]), event.args["term"]
        with tab.session.reporting():
            tab.edit_in_place("rule", lambda old: set_cell(old, cell, output, term))
        grid.run_method("show", _table_view(tab.fis, output))
        then()

    with heading:
        outputs = by_number(tab.fis.output_names)
        tab.form.choice("tabulated", "Output", outputs, tab.page.show).visible = len(outputs) > 1
    output = tab.form["tabulated"] - 1
    grid = _RuleGrid().classes("scrolls grid").on("choose", choose)
    grid.props["first"] = _table_view(tab.fis, output)
    return output


def _table_view(fis: FIS, output: int) -> dict[str, Any]:
    """What rule_grid.js draws."""
    rows, columns, terms = ([term.name for term in each.terms] for each in (*fis.inputs, fis.outputs[output]))
    rules, tints = cells(fis), _tints(fis, fis.outputs[output])
    return {
        "down": fis.input_names[0],
        "across": fis.input_names[1],
        "rows": rows,
        "columns": columns,
        "terms": terms,
        "cells": [
            [_cell(fis, rules.get((row, column), []), output, tints) for column in range(len(columns))]
            for row in range(len(rows))
        ],
    }


def _tints(fis: FIS, variable: Variable) -> list[str]:
    """From blue for the lowest term to orange for the highest."""
    order = geometry.order(fis, variable)
    levels = {at: 2 * rank / max(len(order) - 1, 1) - 1 for rank, at in enumerate(order)}
    shades = (levels.get(at, 0) for at in range(len(variable.terms)))
    return [
        f"rgba({'224, 123, 26' if level > 0 else '37, 99, 176'}, {0.04 + 0.42 * abs(level):.2f})" for level in shades
    ]


def _cell(fis: FIS, rules: list[int], output: int, tints: list[str]) -> dict[str, Any]:
    texts, tint = [], ""
    for at in concluding(fis, rules, output):
        rule = fis.rules[at]
        clause = rule.conclusions[output]
        assert clause
        text, tint = fis.outputs[output].terms[clause.term].name, tints[clause.term]
        if clause.negated:
            text = f"not {text}"
        if clause.power != 1:
            text += f"^{clause.power:g}"
        if rule.weight != 1:
            text += f" ({rule.weight:.3g})"
        texts.append(text)
    if len(texts) > 1:
        return {"text": ", ".join(texts), "locked": True, "note": "This cell has several rules: edit them as text"}
    return {"text": texts[0] if texts else "–", "tint": tint}
