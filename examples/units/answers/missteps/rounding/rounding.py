def rounded(value):
    return str(value)
