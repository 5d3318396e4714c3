"""From cells to typed columns: numbers, labels, dates and missing values."""
