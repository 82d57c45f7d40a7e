"""The last changes to a rule base, for its reader's sake."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fistool.learning.readable.conclusions import Classes
from fistool.learning.readable.quantities import Levels
from fistool.learning.readable.rule_base import WEIGHTS, RuleBase
from fistool.learning.readable.search import Search


def _rewordings(search: Search, base: RuleBase, rule: int) -> Iterator[RuleBase]:
    """The base with this rule concluding the next word up, or the next down."""
    order = np.argsort(search.conclusions.options()[:, 0]).tolist()
    place = order.index(base.verdicts[rule])
    for word in order[max(place - 1, 0) : place] + order[place + 1 : place + 2]:
        trial = replace(base, verdicts=np.where(np.arange(len(base)) == rule, word, base.verdicts))
        if not search.echoes(trial, rule):
            yield trial


def reworded(search: Search, base: RuleBase) -> RuleBase:
    for rule in range(len(base)):
        base = search.best(search.likeliest(_rewordings(search, base, rule), 1), base) or base
    return base


def _is_whole(search: Search, base: RuleBase) -> bool:
    """Whether every class has a rule, and some rule fires everywhere."""
    return not search.ignored(base) and search.conditions.cover(base.premises.tolist())


def without_echoes(search: Search, base: RuleBase) -> RuleBase:
    """Rules that came to say the same while they were tuned are dropped, or given another word."""
    while echoing := [rule for rule in range(len(base)) if search.echoes(base, rule)]:
        trials = [rest for rest in map(base.without, echoing) if _is_whole(search, rest)]
        if isinstance(search.conclusions, Levels):
            trials += [trial for rule in echoing for trial in _rewordings(search, base, rule)]
        if not trials:
            break
        base = search.best(search.likeliest(trials, 3)) or base
    return base


def _without_input(search: Search, base: RuleBase, at: int) -> Iterator[RuleBase]:
    """The base with the conditions on one input struck out. Rules on another input close any gap that this leaves."""
    conditions = search.conditions
    premises = np.sort(np.where(conditions.inputs[base.premises] == at, 0, base.premises))[:, ::-1]
    rest = replace(base, premises=premises).keeping(np.flatnonzero(premises.any(axis=1)))
    trials = [rest]
    if not conditions.cover(rest.premises.tolist()):
        degrees, singles = conditions.degrees(base.ranks), rest.lone_conditions
        staying = np.flatnonzero(np.isin(conditions.inputs, conditions.inputs[premises[premises > 0]])).tolist()
        pairs = [(each, conditions.opposites[each]) for each in staying if each < conditions.opposites[each]]
        trials = [search.with_truest(rest, np.setdiff1d(pair, singles), 5 * WEIGHTS[0], degrees) for pair in pairs]
    for trial in trials:
        if len(trial) <= len(base) and not any(search.echoes(trial, rule) for rule in range(len(trial))):
            yield trial


def _wrong(search: Search, base: RuleBase, classes: Classes) -> float:
    """How many rows the base puts in a wrong class, with each row weighted as in the search."""
    return float(classes.counts @ (classes.totals(base, search.votes(base)).argmax(axis=0) != classes.classes))


def without_idlers(search: Search, base: RuleBase) -> RuleBase:
    """The base without the inputs, and for classes the rules, that do not earn their price.

    The price is higher for one that only makes the votes surer, and puts no more rows in their class.
    """
    classes = search.conclusions
    while True:
        trials = list(map(base.without, range(len(base)))) if isinstance(classes, Classes) else []
        for at in np.unique(search.conditions.inputs[base.premises[base.premises > 0]]).tolist():
            trials += search.likeliest(_without_input(search, base, at), 1)
        rests = [
            search.tuned(each, 3, None if isinstance(classes, Classes) else base)
            for each in trials
            if _is_whole(search, each)
        ]
        idle = [rest for rest in rests if search.cost(rest) < search.cost(base)]
        if isinstance(classes, Classes):
            cheap = [rest for rest in rests if search.cost(rest) < search.cost(base) + search.prices.idler]
            idle += [rest for rest in cheap if _wrong(search, rest, classes) <= _wrong(search, base, classes) + 1e-9]
        if not idle:
            return base
        base = min(idle, key=search.cost)
