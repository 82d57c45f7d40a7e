"""What FLL and FCL call the operators and the defuzzifiers. The first name for each is the one that is written."""

from collections.abc import Mapping

from fistool.errors import ModelError, excerpt, listing

FLL_NORMS = {
    "Minimum": "min",
    "AlgebraicProduct": "prod",
    "BoundedDifference": "bounded_difference",
    "DrasticProduct": "drastic_product",
    "EinsteinProduct": "einstein_product",
    "HamacherProduct": "hamacher_product",
}
FLL_CONORMS = {
    "Maximum": "max",
    "AlgebraicSum": "probor",
    "UnboundedSum": "sum",
    "BoundedSum": "bounded_sum",
    "NormalizedSum": "bounded_sum",
    "DrasticSum": "drastic_sum",
    "EinsteinSum": "einstein_sum",
    "HamacherSum": "hamacher_sum",
}
FLL_DEFUZZIFIERS = {
    "Centroid": "centroid",
    "Bisector": "bisector",
    "MeanOfMaximum": "mom_first",
    "SmallestOfMaximum": "leftmost",
    "LargestOfMaximum": "rightmost",
    "WeightedAverage": "cogs",
    "WeightedSum": "wtsum",
}

#: The standard's three pairs of AND and OR, and jFuzzyLogic's two more. Its last pair is of two families.
FCL_NORMS = {
    "MIN": "min",
    "PROD": "prod",
    "BDIF": "bounded_difference",
    "DMIN": "drastic_product",
    "HAMACHER": "hamacher_product",
}
FCL_CONORMS = {"MAX": "max", "ASUM": "probor", "BSUM": "bounded_sum", "DMAX": "drastic_sum", "EINSTEIN": "einstein_sum"}
_PAIRS = dict(zip(FCL_NORMS.values(), FCL_CONORMS.values(), strict=True))
#: The OR that goes with each AND, and the AND that goes with each OR.
FCL_PARTNERS = _PAIRS | {conorm: norm for norm, conorm in _PAIRS.items()}
FCL_ACCUMULATIONS = {"MAX": "max", "BSUM": "bounded_sum", "SUM": "sum", "PROBOR": "probor"}
FCL_DEFUZZIFIERS = {
    "COG": "centroid",
    "COA": "bisector",
    "MM": "mom",
    "LM": "leftmost",
    "RM": "rightmost",
    "COGS": "cogs",
    "COGF": "cogs",
}

#: With fuzzylite's additions.
EVERY_FCL_NORM = FCL_NORMS | {"DPROD": "drastic_product", "HPROD": "hamacher_product", "EPROD": "einstein_product"}
EVERY_FCL_CONORM = (FCL_CONORMS | FCL_ACCUMULATIONS) | {
    "DSUM": "drastic_sum",
    "ESUM": "einstein_sum",
    "HSUM": "hamacher_sum",
    "NSUM": "bounded_sum",
    "UnboundedSum": "sum",
}


def meaning(word: str, names: Mapping[str, str], what: str) -> str:
    """The model's name for a file's word, in any letter case."""
    for name, own in names.items():
        if name.lower() == word.lower():
            return own
    raise ModelError(f"the {what} {excerpt(str(word))} is not supported; expected one of {listing(names)}")


def word_for(own: str, names: Mapping[str, str], what: str) -> str:
    """The file's word for one of the model's names."""
    for name, each in names.items():
        if each == own:
            return name
    raise ModelError(f"it has no place for {excerpt(own)} as the {what}")
