import re

TOKEN = re.compile(r"(\d+(?:\.\d+)?)|([A-Za-z]+|[-+*/^()])|(\S)")


def tokenize(text):
    found = []
    for number, word, stray in TOKEN.findall(text):
        if stray:
            raise ValueError(f"unexpected {stray}")
        found.append(word or float(number))
    return found
