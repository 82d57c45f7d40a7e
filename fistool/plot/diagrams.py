"""The rule viewer, the network and a tree's wiring."""

from typing import Any

from matplotlib.figure import Figure

import fistool
from fistool.engine.explanation import TreeExplanation
from fistool.errors import FistoolError, listing
from fistool.model import System, Tree
from fistool.model.trees import require_system_or_tree
from fistool.model.values import find
from fistool.plot.canvas import painted
from fistool.plot.network import network
from fistool.plot.rule_view import RuleView, shown_rules
from fistool.plot.views import Key
from fistool.plot.wiring import wiring


def rules(fis: System, inputs: Any = None, *, top: int = 25, member: Key | None = None, **options: Any) -> Figure:
    """The rule viewer for one row of inputs, by default the middle of every range. Takes `evaluate`'s options.

    Of a system with more than `top` rules, it shows the strongest of those that fire.
    member: in a tree, whose rules to show. The row is the tree's, and the member gets what the tree gives it.
    """
    require_system_or_tree(fis)
    names = [each.name for each in fis.systems]
    if member is None and len(names) > 1:
        raise FistoolError(f"the rule viewer shows one of the members {listing(names)}", advice="choose with {member}")
    name = names[find(1 if member is None else member, names, "member")]
    whole = fistool.explain(fis, [each.midpoint for each in fis.inputs] if inputs is None else inputs, **options)
    explanation = whole.members[name] if isinstance(whole, TreeExplanation) else whole
    return painted(RuleView(explanation.fis).draw(explanation, shown_rules(explanation, top)))


def structure(fis: System) -> Figure:
    """The system as a network: the five layers of ANFIS, or their counterparts in a Mamdani system.

    Of a tree, the members and the wires between them.
    """
    return painted(wiring(fis) if isinstance(fis, Tree) else network(fis))
