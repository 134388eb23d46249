def share(cents, people):
    """The cents that are left over go to the first people, one each."""
    each, left_over = divmod(cents, people)
    return [each + 1] * left_over + [each] * (people - left_over)
