class Examples:
    pass
