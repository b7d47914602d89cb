"""The Lark grammars of featurelang."""
