"""Files, dialects and dates: from bytes to a table."""
