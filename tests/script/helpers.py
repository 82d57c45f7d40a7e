import io

import fistool

#: Eight lines that leave `fis` with two terms in, two terms out and one rule.
SMALL = """fis = mamfis('Name', 'small');
fis = addInput(fis, [0 10], 'Name', 'x');
fis = addMF(fis, 'x', 'trimf', [0 0 10], 'Name', 'low');
fis = addMF(fis, 'x', 'trimf', [0 10 10], 'Name', 'high');
fis = addOutput(fis, [0 1], 'Name', 'y');
fis = addMF(fis, 'y', 'trimf', [0 0 1], 'Name', 'off');
fis = addMF(fis, 'y', 'trimf', [0 1 1], 'Name', 'on');
fis = addRule(fis, [1 1 1 1]);
"""
ADD = "fis = addRule(fis, [2 2 1 1]);"


def read(text, **options):
    file = io.BytesIO(text.encode())
    file.name = "build.m"
    return fistool.read(file, **options)
