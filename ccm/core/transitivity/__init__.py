"""Finding `clusters` in a model's rules, so that the core need not ground their triples.

Take a rule that reads only one Boolean array over pairs, asks of members only their order and
whether they are a pair, and says something of *all* choices of k members. It holds exactly if it
holds within every k members. So whatever is true of it on the sets of up to k integers is true on
every ordered set, faults included. `form` tells such rules, `trial` runs them on each of those few
cases, and `rewriting` compares the outcome with what `clusters` allows.

Rules of any other form are ground, and `constraints/transitivity.cpp` looks at their tables.
"""
