"""The command line and the REPL. Only this layer prints."""
