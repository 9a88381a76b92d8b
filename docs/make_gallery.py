"""Write docs/reference/gallery.md and its pictures, by solving each ready model's example.

    python docs/make_gallery.py

A picture follows from the shapes of the variables, unless `SPECIAL` has a function for the model.
"""

from itertools import compress, pairwise
from pathlib import Path

from gallery_panels import FILLS, MARKED, alignment, grid, listing, picture, sentence

import ccm
from ccm import library

DOCS = Path(__file__).parent
WORDS = ("word", "form", "letter", "text", "source", "hypothesis", "target", "premise")
NOTHING = (None, False, "O", "irrelevant")
LONGEST_LINE = 90
INTRODUCTION = """\
# Gallery

Each picture shows the best answer to a ready model's example, as `ccm solve NAME` finds it.
`ccm models NAME` prints the model, and with `--copy DIR` starts your own from it.
"""


def word_lists(data, size):
    """The example's lists of words that have this length."""
    lists = (data.get(name) for name in WORDS)
    return [words for words in lists if isinstance(words, list) and len(words) == size]


def names_of(values, data):
    if isinstance(values, dict):
        return list(values)
    return next(iter(word_lists(data, len(values))), list(range(len(values))))


def entries(values):
    return list(values.values()) if isinstance(values, dict) else values


def panel(name, values, data):
    """One variable, drawn by its shape."""
    if not isinstance(values, list | dict):
        return listing([""], [values])
    names, own = names_of(values, data), entries(values)
    if any(isinstance(row, list | dict) for row in own):
        return links_panel(names, own, data)
    if name == "head":
        return sentence(names, arcs=tree_arcs(own, [None] * len(own)))
    if "first" in data and len(data["first"]) == len(data.get("last", ())) == len(own):
        return sentence(data["word"], spans=labelled(zip(data["first"], data["last"]), own))
    if sum(len(f"{word}{value}") for word, value in zip(names, own)) > LONGEST_LINE:
        return listing(names, own)
    return sentence(names, [own])


def links_panel(names, rows, data):
    links = [
        (a, b, None if value is True else value)
        for a, row in enumerate(rows)
        for b, value in enumerate(entries(row) or ())
        if value not in NOTHING
    ]
    others = [words for words in word_lists(data, len(rows[0])) if words is not names]
    if others or len(rows[0]) != len(rows):
        lower = others[0] if others else names_of(rows[0], {})
        return alignment(names, lower, [link[:2] for link in links])
    return sentence(names, arcs=links)


def tree_arcs(heads, labels):
    return [(head - 1, m, label) for m, (head, label) in enumerate(zip(heads, labels)) if head]


def labelled(pairs, labels):
    return [(a, b, label) for (a, b), label in zip(pairs, labels) if label not in NOTHING]


def aggregation(data, best):
    sentences = {}
    for j, fact in enumerate(data["text"]):
        first = next((i for i in range(j) if best["together"][i][j]), j)
        sentences.setdefault(first, []).append(fact)
    groups = [" + ".join(facts) for facts in sentences.values()]
    return {"together": listing(groups, [f"sentence {k + 1}" for k in range(len(groups))])}


def compression(data, best):
    dropped = [k for k, kept in enumerate(best["keep"]) if not kept]
    return {"keep": sentence(data["form"], dropped=dropped)}


def deduplication(data, best):
    clusters = best.clusters("link")
    return {"link": listing(list(clusters), [f"cluster {k}" for k in clusters.values()])}


def dependencies(data, best):
    return {"head, deprel": sentence(data["form"], arcs=tree_arcs(best["head"], best["deprel"]))}


def extended_srl(data, best):
    prepositions = [data["word"][k] for k in data["position"]]
    roles = panel("role", best["role"], data)
    return {"role": roles, "relation": sentence(prepositions, [best["relation"]])}


def geoquery(data, best):
    return {"takes": links_panel(data["symbol"], best["takes"], {})}


def nested_ner(data, best):
    return {"entity": sentence(data["word"], spans=labelled(data["Spans"], best["entity"]))}


def paraphrase(data, best):
    links = compress(data["Pairs"], best["link"])
    return {"link": alignment(data["left"], data["right"], links)}


def parser_agreement(data, best):
    rows = enumerate(best["phrase"])
    spans = [(i, j, None) for i, row in rows for j, is_phrase in enumerate(row) if is_phrase]
    arcs = tree_arcs(best["head"], [None] * data["n"])
    return {"head, phrase": sentence(data["form"], arcs=arcs, spans=spans)}


def record_linkage(data, best):
    left, right = data["Left"], data["Right"]
    links = [(left.index(a), right.index(b)) for a, b in compress(data["Pairs"], best["match"])]
    return {"match": alignment(left, right, links)}


def spans(data, best):
    candidates = zip(data["start"], data["end"], data["label"])
    kept = [(start, end - 1, label) for start, end, label in compress(candidates, best["keep"])]
    return {"keep": sentence(data["word"], spans=kept)}


def sudoku(data, best):
    """Clues are blue, and orange where the classifier misread them."""
    colours = {}
    for (r, c), scores in zip(data["Clues"], data["reading"]):
        is_as_read = scores[best["digit"][r][c] - 1] == max(scores)
        colours[r, c] = FILLS[0] if is_as_read else MARKED
    return {"digit": grid(best["digit"], colours, 3)}


def temporal(data, best):
    at = data["at"]
    arcs = labelled([(at[a], at[b]) for a, b in data["Pairs"]], best["rel"])
    ties = zip(data.get("Anchors", ()), best.values.get("during", ()))
    spans = [(at[event], at[event], time) for (event, time), is_during in ties if is_during]
    return {", ".join(best.values): sentence(data["word"], arcs=arcs, spans=spans)}


def translation(data, best):
    words, links, node = [], [], 0
    while True:
        if node:
            links.append((node - 1, len(words)))
            words.append(best["word"][node])
        if best["gap"][node] != "<no word>":
            words.append(best["gap"][node])
        if not (node := best["next"][node]):
            break
    return {"word, next, gap": alignment(data["source"], words, links)}


def transliteration(data, best):
    """A letter is linked where it reaches further than the one before."""
    reach = best["reach"]
    links = [(k, now) for k, (before, now) in enumerate(pairwise([-1, *reach])) if now > before]
    return {"reach": alignment(data["source"], data["target"], links)}


SPECIAL = {
    "aggregation": aggregation,
    "compression": compression,
    "csi_parsing": dependencies,
    "deduplication": deduplication,
    "dependency_parsing": dependencies,
    "extended_srl": extended_srl,
    "geoquery": geoquery,
    "nested_ner": nested_ner,
    "paraphrase": paraphrase,
    "parser_agreement": parser_agreement,
    "record_linkage": record_linkage,
    "spans": spans,
    "sudoku": sudoku,
    "temporal": temporal,
    "timeline": temporal,
    "translation": translation,
    "transliteration": transliteration,
}


def draw(name):
    data = next(ccm.read(library.example_path(name)))
    best = ccm.load(name).solve(data)
    if best.status != "optimal":
        raise SystemExit(f"the example of `{name}` is {best.status}")
    if name in SPECIAL:
        return picture(SPECIAL[name](data, best))
    return picture({each: panel(each, values, data) for each, values in best.values.items()})


def entry(name):
    return f"## {name}\n\n{library.summary(name)}\n\n![{name}](../figures/gallery/{name}.svg)\n"


def main():
    folder, names = DOCS / "figures" / "gallery", library.names()
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        (folder / f"{name}.svg").write_text(draw(name), "utf-8")
    page = "\n".join([INTRODUCTION, *map(entry, names)])
    (DOCS / "reference" / "gallery.md").write_text(page, "utf-8")


if __name__ == "__main__":
    main()
