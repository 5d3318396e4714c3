"""From the lines of a text file or a sheet to a header and rows."""
