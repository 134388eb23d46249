def show(cents):
    """The sign is set apart, as floor division rounds a negative amount away from zero."""
    dollars, rest = divmod(abs(cents), 100)
    return f"{'-' if cents < 0 else ''}${dollars}.{rest:02}"
