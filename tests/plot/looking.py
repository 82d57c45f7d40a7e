"""What a figure says."""

from matplotlib.text import Text


def labels(axes):
    """The texts inside the axes, a diagram's included."""
    return [*axes.texts, *(text for artist in axes.artists for text in artist.findobj(Text))]


def texts(figure):
    return [text.get_text() for text in figure.findobj(Text)]
