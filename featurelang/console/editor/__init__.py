"""The language server, which needs the `lsp` extra."""
