"""The language of formulas, filters and masks. It is parsed, and never run as Python."""
