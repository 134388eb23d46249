def share(cents, people):
    return [cents // people] * people
