"""Rules with a penalty per unit or a priority, to add to a model of any family."""


def add_to(draft):
    for _ in draft.times(1, 2, 2, 3, 4):
        name = f" {draft.fresh('wish')}" if draft.chance(0.8) else ""
        priority = f" priority {draft.pick(1, 1, 2, 0, -3)}" if draft.chance(0.65) else ""
        is_per_unit = not priority or draft.chance(0.35)
        formula, scope = _comparison(draft) if is_per_unit else _biting(draft)
        penalties = ["1", "0.5", "1 / 3", "4", "0", f"abs({draft.constant(scope)})"]
        if not priority:
            penalties += [
                "-0.75",
                draft.constant(scope, ("int", "high")),
                *["learned"] * bool(name),
            ]
        penalty = f" penalty {draft.pick(*penalties)}" * (is_per_unit or draft.chance(0.5))
        draft.write(f"constraint{name}: {formula}{penalty}{' per unit' * is_per_unit}{priority}")


def _biting(draft):
    for _ in range(4):
        formula, scope = draft.random_rule()
        if draft.bites(formula, narrow=False):
            break
    return formula, scope


def _comparison(draft):
    for _ in range(4):
        prefix, scope = "", ()
        if draft.chance(0.6):
            loop, scope = draft.loop(scope, guards=True)
            prefix = f"forall {loop}: "
        if draft.chance(0.3):
            prefix += f"({draft.formula(scope, 1)}) -> "
        number = draft.pick(draft.integer, draft.integer, draft.number)
        sides = number(scope, draft.pick(1, 2)), number(scope, draft.pick(0, 0, 1))
        formula = f"{prefix}({sides[0]}) {draft.pick('<=', '>=', '==')} ({sides[1]})"
        if draft.bites(formula, narrow=False):
            break
    return formula, scope
