"""A recipe's inputs on their grid: its layers, and the calendar of its counts."""
