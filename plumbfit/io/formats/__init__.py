"""From bytes to cells: one file for each format, and the steps that text takes."""
