"""The names that a MATLAB script must not have. A file in the current folder wins over MATLAB's own function."""

from fistool.engine.functions import user_defined
from fistool.model import System
from fistool.model.shapes import SHAPES

_KEYWORDS = """
    break case catch classdef continue else elseif end for function global if otherwise parfor persistent return spmd
    switch try while
"""
#: What the script calls. These are refused in any letter case, as Windows does not tell such files apart.
_CALLED = """
    mamfis sugfis mamfistype2 sugfistype2 fistree addInput addOutput addMF addRule evalfis string native2unicode uint8
"""
_FUZZY_LOGIC_TOOLBOX = """
    addmf addrule addvar anfis anfisedit anfisOptions convertfis convertToStruct convertToSugeno convertToType1
    convertToType2 defuzz evalfisOptions evalmf fcm fcmOptions findcluster fismf fismftype2 fisrule fisvar fuzarith
    fuzzy fuzzyLogicDesigner genfis genfis1 genfis2 genfis3 genfisOptions gensurf gensurfOptions getfis
    getFISCodeGenerationData getTunableSettings getTunableValues mam2sug mf2mf mfedit neuroFuzzyDesigner newfis parsrule
    plotfis plotmf probor readfis removeInput removeMF removeOutput rmmf rmvar ruleedit ruleview setfis setTunable
    setTunableValues showfis showrule subclust surfview tunefis tunefisOptions update writeFIS writefis
"""
#: MATLAB has thousands of functions. These are the ones that other code leans on, or that a model might be named after.
_COMMON = """
    abs all alpha angle ans any area axes axis balance bar beta box cat cd ceil cell char class clc clear clock close
    conv copy cos cross cumsum date demo det diag diff dir disp display doc dot double edit eig eps error eval
    exist exit exp eye false fft figure fill filter find fix flip floor flow format fprintf full gamma get gradient grid
    help hold home i image Inf inf input integral interp1 inv isa isempty isfield isnan j legend length light lighting
    line linspace load log logical lower magic material matlab max mean median membrane memory menu mesh min minus mod
    mode more NaN nan nargin nargout norm now num2str numel ones open path pause peaks pi plot plus poly power print
    prod profile quit rand randn rank real rem repmat reshape roots rose round run save script set sign sin single size
    sort split spring sprintf sqrt std stem strcmp struct sum summer surf surface system table tan text tic timer times
    title toc trace true type unique upper var ver version view warning which who winter zeros zoom
"""
_CONTROL = "bode c2d damp feedback impulse initial lqr lsim margin mpc pid place series sim simulink ss step tf zpk"

_FUNCTIONS = frozenset([*SHAPES, *f"{_FUZZY_LOGIC_TOOLBOX} {_COMMON} {_CONTROL}".split()])


def hidden_by(stem: str, system: System) -> str | None:
    """What a script of this name would hide, in words."""
    if stem in _KEYWORDS.split():
        return f"MATLAB's keyword {stem}"
    if stem in _FUNCTIONS or stem.casefold() in _CALLED.casefold().split():
        return f"MATLAB's function {stem}"
    if any(stem in user_defined(member) for member in system.systems):
        return f"your function {stem}, which the system needs"
    return None
