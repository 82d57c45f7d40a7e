"""The fistool call to use for each of MATLAB's functions, for the error that `fistool.readfis` raises."""

from collections.abc import Iterable

from fistool.errors import suggestion

_MATLAB_NAMES = {
    "fistool.read(path)": "readfis",
    "fistool.write(fis, path)": "writefis",
    "fistool.evaluate(fis, inputs)": "evalfis evalfisoptions",
    "fistool.membership(term, x)": "evalmf",
    "fistool.membership(fistool.Term(name, shape, params), x)": (
        "trimf trapmf gaussmf gauss2mf gbellmf sigmf dsigmf psigmf pimf smf zmf linsmf linzmf"
    ),
    "fistool.defuzzify(x, degrees, method)": "defuzz",
    "fistool.fcm(X, clusters)": "fcm fcmoptions",
    "fistool.subclust(X, radius)": "subclust",
    "fistool.mamdani()": "mamfis mamfistype2",
    "fistool.sugeno()": "sugfis sugfistype2",
    "fistool.mamdani(), fistool.sugeno() or fistool.read(script)": "newfis",
    "fistool.tree(systems, connections)": "fistree",
    "fistool.Variable(name, range, terms)": "fisvar",
    "fistool.Term(name, shape, params)": "fismf fismftype2",
    "fistool.Rule(antecedent, consequent)": "fisrule",
    "fis.with_input(variable)": "addinput",
    "fis.with_output(variable)": "addoutput",
    "fis.with_input(variable) or fis.with_output(variable)": "addvar",
    "fis.with_variable(name, terms=[...])": "addmf removemf rmmf",
    "fis.with_rules([*fis.rules, ...])": "addrule parsrule",
    "fis.replace(...)": "setfis removeinput removeoutput rmvar",
    "fis.rule_texts() or fis.rule_matrix()": "showrule",
    "print(fis)": "showfis getfis",
    "fistool.generate(X, y)": "genfis genfis1 genfis2 genfis3 genfisoptions",
    'fistool.train(fis, X, y, method="hybrid")': "anfis anfisoptions",
    "fistool.train(fis, X, y), or fistool.tune(fis, cost)": "tunefis tunefisoptions",
    "fistool.parameters(fis)": "gettunablesettings gettunablevalues settunablevalues",
    "fistool.to_sugeno(fis)": "converttosugeno mam2sug",
    "fistool.to_type1(fis)": "converttotype1",
    "fistool.to_type2(fis)": "converttotype2",
    "fistool.export(fis, path)": "getfiscodegenerationdata",
    "fistool.plot.terms(fis)": "plotmf",
    "fistool.plot.surface(fis) or fistool.surface_grid(fis)": "gensurf surfview",
    "fistool.plot.structure(fis)": "plotfis",
    "fistool.plot.rules(fis, inputs)": "ruleview plotrule",
    "the command `fistool designer`": "fuzzy fuzzylogicdesigner anfisedit neurofuzzydesigner mfedit ruleedit",
}


def missing_name(name: str, public: Iterable[str]) -> AttributeError:
    """The error for a name that the package does not have."""
    key = name.lower().replace("_", "")
    advice = [f": use {ours} in place of MATLAB's" for ours, theirs in _MATLAB_NAMES.items() if key in theirs.split()]
    hint = advice[0] if advice else suggestion(name, public)
    return AttributeError(f"module 'fistool' has no attribute {name!r}{hint}")
