import fistool
from fistool import Term, Variable
from fistool.model.categories import class_output


def linear(name="plane", inputs=("a", "b"), **weights):
    """Each output is a weighted sum of two inputs. No rule fires where the first is past 90."""
    terms = [Term("any", "trapmf", [-200, -100, 80, 90])]
    outputs = [Variable(output, (-100, 100), [Term("sum", "linear", [*own, 0])]) for output, own in weights.items()]
    variables = [Variable(each, (-100, 100), terms) for each in inputs]
    return fistool.sugeno(name=name, inputs=variables, outputs=outputs, rules=[[1, 0, *[1] * len(weights), 1, 1]])


def grader():
    """Low below 4, high above 6, and no rule between."""
    x = Variable("x", (0, 10), [Term("small", "trimf", [-4, 0, 4]), Term("large", "trimf", [6, 10, 14])])
    grade = class_output("grade", ["low", "high"])
    return fistool.mamdani(inputs=[x], outputs=[grade], rules=[[1, 1, 1, 1], [2, 2, 1, 1]], defuzz_method="som")
