"""The Rules tab: the rules as text, with each mistake on its line, and a form that writes one."""

import asyncio
from itertools import islice

from nicegui import ui

from fistool.designer.edits import RuleText
from fistool.designer.widgets import Tab, box, button, card, hint, problem, select
from fistool.errors import FistoolError, counted
from fistool.model import Rule, Variable
from fistool.model.rule_text import rule_texts

_MOST_MARKS = 100
_PAUSE = 0.15  # seconds


class RulesTab(Tab):
    def build(self) -> None:
        fis = self.session.fis
        self._valid = self._read = "\n".join(fis.rule_texts())
        # Text with a mistake is in no state. It is kept for as long as the rules that it was typed over.
        typed_over, draft = self.form.get("draft", (None, ""))
        with box("side stack"), card("Add a rule"):
            self._build_form()
        with card("Rules", "fill") as heading:
            with heading:
                self._count, self._problem = hint(counted(len(fis.rules), "rule")), problem()
            text = draft if typed_over == self._valid else self._valid
            self._editor = ui.codemirror(text, on_change=self._apply, line_wrapping=True).classes("scrolls rules")
            hint("One a line, such as: if a is low and b is not high then c is medium (0.5)")
        self._applying = False
        ui.timer(0, self._apply, once=True)

    def _build_form(self) -> None:
        def pick(variable: Variable, can_negate: bool) -> ui.select:
            names = dict(enumerate((term.name for term in variable.terms), 1))
            negated = {-number: f"not {name}" for number, name in names.items()} if can_negate else {}
            return select(variable.name, {0: "–", **names, **negated}, 0)

        def add() -> None:
            rule = Rule([each.value for each in conditions], [each.value for each in results], 1.0, joint.value)
            fault.text = "" if any(rule.antecedent) and any(rule.consequent) else "Choose a term on each side."
            if not fault.text:
                (line,) = rule_texts([rule], fis.inputs, fis.outputs)
                self._editor.value = f"{self._editor.value.rstrip()}\n{line}".lstrip()

        fis = self.session.fis
        with box("line"):
            hint("If").classes("grow")
            joint = ui.toggle(["and", "or"], value="and").props("no-caps unelevated dense padding='0 12px'")
        conditions = [pick(variable, True) for variable in fis.inputs]
        hint("Then")
        results = [pick(variable, fis.type == "mamdani") for variable in fis.outputs]
        button("Add rule", add, "add", main=True)
        fault = problem()

    async def _apply(self) -> None:
        """Parse off the event loop, and only the latest text, however fast it is typed."""
        if self._applying:
            return
        self._applying = True
        try:
            while self._editor.value != self._read:
                fis = self.session.fis
                await asyncio.sleep(_PAUSE)
                self._read = self._editor.value
                edit = await asyncio.to_thread(RuleText, fis, self._read)
                if self.session.state.fis is not fis:
                    return
                self._take(edit)
        finally:
            self._applying = False

    def _take(self, edit: RuleText) -> None:
        refusal = ""
        try:
            self.session.edit("rules", edit, typing=self)
            self._valid = "\n".join(self.session.fis.rule_texts())
            self.form.pop("draft", None)
        except FistoolError as error:
            refusal = counted(len(edit.mistakes), "mistake") if edit.mistakes else str(error)
            self.form["draft"] = self._valid, self._read
        if self._editor.is_deleted:
            return
        self.page.refresh(tab_is_current=True)
        self._count.text = counted(len(self.session.fis.rules), "rule")
        self._problem.text = refusal and f"{refusal}; the system keeps its last valid rules"
        if self._read == self._editor.value:
            marks = [
                {"kind": "line", "line": line, "class": "faulty", "attributes": {"data-cause": cause}}
                for line, cause in islice(edit.mistakes.items(), _MOST_MARKS)
            ]
            # Setting `decorations` would send the text back as well, over whatever has been typed since.
            self._editor.run_method("setDecorations", marks)
