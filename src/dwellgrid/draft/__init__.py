"""The guesses of `init`: from a newcomer's files to the lines of a first recipe."""
