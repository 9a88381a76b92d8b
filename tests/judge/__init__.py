"""The tests' judge: a slow interpreter that tries every assignment of a small model.

It shares only the checked program with the engine, and assumes that the data is well formed.
"""

from itertools import islice

from judge.instance import Instance, Solution

__all__ = ["Solution", "assignments", "solutions"]


def solutions(text, data, functions=None, relax=False):
    """Every allowed assignment that the priorities leave, best first."""
    instance = Instance(text, data, functions)
    obeying = filter(instance.obeys_rules, instance.assignments())
    scored = (instance.solution(each, obeys_rules=True) for each in obeying)
    found = [each for each in scored if each.feasible]
    if relax and not found:
        found = list(filter(None, map(instance.relaxed_solution, instance.assignments())))
    for level in sorted({level for each in found for level in each.costs}, reverse=True):
        least = min(each.costs[level] for each in found)
        found = [each for each in found if each.costs[level] <= least + 1e-9]
    return sorted(found, key=lambda each: each.objective, reverse=not instance.program.minimize)


def assignments(text, data, functions=None, step=1):
    """Each `step`-th assignment over the declared sets. One outside a meso's is not feasible."""
    instance = Instance(text, data, functions)
    return [instance.solution(each) for each in islice(instance.assignments(), 0, None, step)]
