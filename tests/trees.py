"""Trees whose answers can be worked out by hand."""

import fistool
from fistool import Variable


def line(name, x, y, across, up):
    """A system that maps the range `across` straight onto the range `up`."""
    low, high = across
    terms = [("low", "trimf", (low, low, high)), ("high", "trimf", (low, high, high))]
    ends = [("least", "constant", up[0]), ("most", "constant", up[1])]
    return fistool.sugeno(
        [Variable(x, across, terms)], [Variable(y, up, ends)], [[1, 1, 1, 1], [2, 2, 1, 1]], name=name
    )


def doubling(allowed=(0, 2)):
    """y = 2 x for x from 0 to 1, and z goes from 0 to 10 as y crosses `allowed`."""
    members = [line("first", "x", "y", (0, 1), (0, 2)), line("second", "u", "z", allowed, (0, 10))]
    return fistool.tree(members, [("y", "u")])
