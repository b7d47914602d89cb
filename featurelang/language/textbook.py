"""Names from textbooks that a spec spells otherwise, each with the hint that says how."""

NAME_HINTS = {
    ("model", "memm"): "A MEMM is model: maxent with a template that reads an earlier label, as in tag[-1].",
    ("model", "mmi"): "Maximum mutual information gives the same weights as model: maxent.",
    ("smoother", "ele"): "Expected likelihood estimation is smoother: lidstone(0.5).",
    ("function", "uppercase"): r'Write capitalized(x) for the first letter, or x ~ "^\p{Lu}+$" for all.',
}
"""By the kind of plugin and the name."""

OPTION_HINTS = {
    (plugin, option): hint
    for plugin, options, hint in [
        ("lidstone", ("lambda", "λ"), "Write lidstone(amount=…), or just the number."),
        ("absolute", ("delta", "δ"), "Write absolute(amount=…), or just the number."),
        ("gaussian", ("sigma", "σ"), "Write gaussian(variance=…), with the square of sigma."),
        (
            "l2",
            ("lambda", "λ"),
            "For λ/2·Σw² beside the mean loss of N examples, write l2(c) with c = N·λ/2.",
        ),
    ]
    for option in options
}
"""By the plugin and the option."""
