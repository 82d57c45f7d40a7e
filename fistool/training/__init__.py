"""Building Sugeno systems from data, and tuning them."""
