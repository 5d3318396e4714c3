"""From users' tables and arrays to design matrices and their one-pass summary."""
