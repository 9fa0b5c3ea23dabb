"""Which of a table's columns are confounders that it pays to adjust for."""
