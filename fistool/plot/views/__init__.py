"""The numbers behind the charts, free of Matplotlib, so that the designer draws the same ones."""

#: A variable's name, or its number counted from 1.
Key = str | int
