"""The lark grammars, installed as the package `fistool_grammars`."""
