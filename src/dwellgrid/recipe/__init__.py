"""What users write: the recipe's schema, and how it is loaded and checked."""
