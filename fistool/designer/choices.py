"""What the lists offer. The library is asked, so nothing is offered that it would refuse."""

from fistool.designer.edits import variable_at
from fistool.engine.plan import plan_for
from fistool.errors import FistoolError
from fistool.model import FIS, Rule, Term
from fistool.model.operators import MAMDANI_DEFUZZIFIERS, S_NORMS, SUGENO_DEFUZZIFIERS, T_NORMS
from fistool.model.shapes import CONSEQUENTS, SHAPES
from fistool.plot.views import brief, is_consequent


def _works(fis: FIS, defuzzifier: str) -> bool:
    """Whether the engine takes the system with this defuzzifier. Its other faults do not count."""
    rules = fis.rules[:1] or [Rule((0,) * len(fis.inputs), (0,) * len(fis.outputs))]
    try:
        plan_for(fis.replace(defuzz_method=defuzzifier, rules=rules))
    except FistoolError as error:
        return getattr(error, "place", None) != ("defuzz_method",)
    return True


def methods(fis: FIS) -> dict[str, tuple[str, list[str]]]:
    """For each of the system's methods, by its field's name: the label, and the choices."""
    found = {"and_method": ("And", list(T_NORMS)), "or_method": ("Or", list(S_NORMS))}
    if fis.type == "mamdani":
        found["imp_method"] = "Implication", list(T_NORMS)
    if fis.type == "mamdani" or fis.defuzz_method == "cogs":
        found["agg_method"] = "Aggregation", list(S_NORMS)
    defuzzifiers = MAMDANI_DEFUZZIFIERS if fis.type == "mamdani" else SUGENO_DEFUZZIFIERS
    found["defuzz_method"] = "Defuzzification", [name for name in defuzzifiers if not fis.is_type2 or _works(fis, name)]
    return {field: (label, list(dict.fromkeys([*own, getattr(fis, field)]))) for field, (label, own) in found.items()}


def shapes(fis: FIS, position: int, term: Term) -> list[str]:
    if is_consequent(fis, position):
        return list(CONSEQUENTS)
    usable = (name for name, shape in SHAPES.items() if shape.lower or not fis.is_type2)
    return list(dict.fromkeys([*usable, term.shape]))


def fixed_features(fis: FIS, position: int) -> list[str]:
    """What a variable has from another program, for which there is no control."""
    variable, is_output = variable_at(fis, position), position >= len(fis.inputs)
    found = ["values are clipped to the range"] * variable.clip
    if variable.default is not None:
        found.append(f"the default, {brief(variable.fallback)}, for where no rule fires")
    return found + [f"sampling at {fis.sampling}"] * bool(is_output and fis.sampling)
