"""Other tools' formats, read a line at a time."""
