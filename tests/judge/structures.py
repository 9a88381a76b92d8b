"""The global constraints, each on a dict from an array's indices to its values."""

import re
from itertools import permutations

from judge.forms import json_key

_TOKEN = re.compile(r"'[^']*'|\[\^|[.|*+?()\[\]]|[^\s.|*+?()\[\]']+")


def is_tree(head):
    for node in head:
        for _ in head:
            node = head.get(node, node)
        if node in head:
            return False
    return True


def is_projective(head):
    arcs = [sorted(arc) for arc in head.items()]
    return not any(a < c < b < d for (a, b), (c, d) in permutations(arcs, 2))


def is_circuit(successor):
    moving = [node for node in successor if successor[node] != node]
    if not moving:
        return True
    tour = [moving[0]]
    for _ in moving:
        if tour[-1] not in successor:
            return False
        tour.append(successor[tour[-1]])
    return tour[-1] == tour[0] and set(tour) == set(moving)


def is_clustering(link):
    """`link` is by pairs of members."""
    cluster = {member: {member} for pair in link for member in pair}
    for u, v in filter(link.get, link):
        merged = cluster[u] | cluster[v]
        cluster.update(dict.fromkeys(merged, merged))
    return all(is_linked or v not in cluster[u] for (u, v), is_linked in link.items())


def matches_pattern(labels, pattern):
    """Gives each label a character of its own, and asks `re`."""
    characters = {}

    def character(label):
        return characters.setdefault(label, chr(0x100 + len(characters)))

    regex = _translate(iter(_TOKEN.findall(pattern)), character)
    word = "".join(character(json_key(label)) for label in labels.values())
    return re.fullmatch(regex, word) is not None


def _translate(tokens, character):
    """The regex for the tokens up to the next unmatched `)`."""
    pieces = []
    for token in tokens:
        if token == ")":
            break
        if token == "(":
            pieces.append(f"(?:{_translate(tokens, character)})")
        elif token in ("*", "+", "?"):
            # The group stops `re` from reading `+?` as lazy and `*+` as possessive.
            pieces[-1] = f"(?:{pieces[-1]}{token})"
        elif token in ("[", "[^"):
            listed = "".join(character(label.strip("'")) for label in iter(tokens.__next__, "]"))
            # No label is `#`, which keeps an empty class legal.
            pieces.append(f"{token}#{listed}]")
        else:
            pieces.append(token if token in (".", "|") else character(token.strip("'")))
    return "".join(pieces)
