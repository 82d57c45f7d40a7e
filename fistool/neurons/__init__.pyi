from .adaline import Adaline as Adaline
from .madaline import Madaline as Madaline
from .report import Report as Report
