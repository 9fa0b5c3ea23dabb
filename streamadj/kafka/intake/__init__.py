"""From the input topics to records, and to dead letters."""
