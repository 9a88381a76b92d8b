"""A model as it is being written, and the statements that all families share."""

from itertools import islice

from judge.generator.data import make_data
from judge.generator.expressions import Array, Expressions
from judge.instance import Instance

LABELS = (('"O"', '"B-x"', '"I-x"', '"B-y"'), ("A", "B", '"C-x"', "D"))
SAMPLE = 24
NO_DECLARATIONS = ("maximize", "minimize", "constraint")


class Draft(Expressions):
    """Statements so far. `size` is the largest size of data that keeps the model small."""

    def __init__(self, rng):
        super().__init__(rng)
        self.lines = []
        self.size = 0
        self.sets = {}
        """For each key of the data that fixes a size, a function of a generator and the size."""
        self._seed = rng.getrandbits(32)
        self._kinds = {}
        self._allowed = None

    @property
    def text(self):
        return "".join(line + "\n" for line in self.lines)

    def data(self, size, variant=0):
        return make_data(self.text, self.sets, self._kinds, size, f"{self._seed} {variant}")

    def write(self, *lines):
        self.lines += lines

    def fresh(self, stem):
        return f"{stem}{len(self.lines)}"

    def times(self, *counts):
        return range(self.pick(*counts))

    def positions(self, size, start=0):
        """Declares T, a set of up to `size` integers."""
        self.size, self.starts["T"] = size, start
        if start == 0:
            self.write("set T")
        else:
            self.write("input total: int", "set T = 1..total")
        self.sets["total" if start else "T"] = lambda _rng, n: n

    def label_type(self, count):
        """Declares the set Tag."""
        self.labels = self.pick(*LABELS)[:count]
        self.write(f"set Tag = {{{', '.join(self.labels)}}}")

    def var(self, name, axes, values, kind, outside=None):
        self._array("var", name, axes, values, kind, outside, "")

    def input(self, name, axes, values, kind, outside=None, default=None):
        self._kinds[name] = kind
        self._array("input", name, axes, values, kind, outside, f" = {default}" if default else "")

    def _array(self, keyword, name, axes, values, kind, outside, ending):
        index = f"[{', '.join(axes)}]" if axes else ""
        beyond = f" outside {outside}" if outside else ""
        self.write(f"{keyword} {name}{index}: {values}{beyond}{ending}")
        points_to = values if values in self.starts else None
        self.arrays.append(Array(name, tuple(axes), kind, outside, keyword == "var", points_to))

    def tags(self):
        """Declares y, with a label for each member of T."""
        outside = self.pick(None, "none", '""', self.labels[0], self.labels[0])
        self.var("y", ["T"], "Tag", "label", outside)
        return outside

    def inputs(self, axis="T"):
        self.input("w", [axis], "int", "int", self.pick("0", "-1"), self.pick(None, None, "2"))
        self.input("flag", [axis], "bool", "bool", self.pick(None, "false", "true"))
        if self.chance(0.6):
            self.input("cost", [axis], "real", "real", self.pick(None, "0.5"))
        if self.chance(0.4):
            self.input("floor", [axis], "real", "low", self.pick("-inf", "0"))
            self.input("cap", [axis], "real", "high", "inf", self.pick(None, "inf"))
        if self.chance(0.3):
            self.input("limit", [], "int", "int", default="1")
        if self.labels and self.chance(0.4):
            self.input("word", [axis], "str", "str", '""')
            self.input("hint", [axis], "Tag", "label", self.pick(None, "none"))

    def objective(self, *tables):
        """Mostly these scores and some random ones; now and then terms to minimize."""
        if self.chance(0.15):
            self.write(*(f"minimize {self._term(self.number)}" for _ in self.times(1, 2)))
            return
        self.write(*(f"score {table}" for table in tables))
        for _ in self.times(0, 1, 1, 2):
            self.score()
        for _ in self.times(0, 1, 1, 2):
            self.write(f"maximize {self._term(self.pick(self.number, self.integer))}")
        if self.chance(0.15):
            scope = self._first_scope()
            term = f"{self.formula(scope, 0)} * {self.low(scope, self.pick(0, 1, 2))}"
            self.write(f"maximize sum({term} for i in {scope[0][1]})")

    def _first_scope(self):
        return (("i", self.pick(*self.starts)),)

    def _term(self, number):
        if self.chance(0.3):
            return number((), self.pick(1, 2, 3))
        loop, scope = self.loop((), guards=True)
        return f"sum({number(scope, self.pick(0, 1, 2))} for {loop})"

    def score(self):
        index, repeat, scope = "", "", ()
        if self.chance(0.5):
            binders, scope = self.loop(scope, filters=False)
            index = f"[{binders}]"
        if self.chance(0.3 if index else 0.8):
            binders, scope = self.loop(scope)
            repeat = f" for {binders}"
        axes = ", ".join(self._axis(scope) for _ in self.times(1, 1, 2, 2, 3))
        weight = self.pick("0", "-0.5", "learned", self.constant(scope))
        options = self.options(0.3, weight=weight, default=self.pick("0", "-1.5", "-inf"))
        self.write(f"score {self.fresh('table')}{index} on {axes}{repeat}{options}")

    def _axis(self, scope):
        kinds = ["label", "int", "bool", "key"]
        return self.one_of(
            lambda: self.entry(kinds, scope, variable=True, may_be_none=True),
            lambda: self.entry(kinds, scope, 0, variable=True, may_be_none=True),
            lambda: f"({self.formula(scope, self.pick(0, 1, 2))} and true)",
            lambda: f"{self.integer(scope, 1)} as {self.pick('0..2', '-1..1', '{3, 1, 0}')}",
            lambda: (
                self.labels and f"{self.label(scope, 1)} as {self.pick('Tag', self.label_set())}"
            ),
        )

    def options(self, probability, **options):
        chosen = [
            f"{name} = {value}" for name, value in options.items() if self.chance(probability)
        ]
        return " with " + ", ".join(chosen) if chosen else ""

    def constant(self, scope, kinds=("int", "real")):
        return self.entry(kinds, scope, 0, variable=False) or "0.75"

    def random_rule(self):
        """A formula under some `forall`s, and the scope inside them."""
        prefix, scope = "", ()
        for _ in self.times(0, 1, 1, 1, 2):
            loop, scope = self.loop(scope, guards=True)
            prefix += f"forall {loop}: "
        return prefix + self.formula(scope, self.pick(1, 1, 2, 2, 3, 4 - len(scope))), scope

    def rules(self, *templates, counts=(1, 2, 2, 3), only=False):
        """Adds rules, random ones or from `templates`. A template makes a formula's text."""
        for _ in self.times(*counts):
            if templates and (only or self.chance(0.6)):
                self._rule(lambda: (self.pick(*templates)(), ()))
            else:
                self._rule(self.random_rule)

    def _rule(self, make):
        """Draws rules until one breaks some allowed assignments but not all; a few go unchecked."""
        soft = self.chance(0.4)
        for _ in range(8):
            formula, scope = make()
            if self.chance(0.03) or self.bites(formula, narrow=not soft):
                break
        else:
            soft = True
        name = f" {self.fresh('rule')}" if self.chance(0.8) else ""
        if soft:
            penalty = f" penalty {self._penalty(scope, name)}"
        else:
            penalty = self.pick("", "", "", "", "", " penalty inf", " penalty 2 * inf")
        if not scope and self.chance(0.15):
            definition = self.fresh("holds")
            self.write(f"def {definition} = {formula}")
            formula = definition
        self.write(f"constraint{name}: {formula}{penalty}")

    def _penalty(self, scope, name):
        varying = self.constant(scope, ("int", "real", "high"))
        learned = "learned" if name else "1"
        return self.pick(
            "0", "-0.75", "0.5", "1.5", "1 / 3", "4", learned, varying, varying, varying
        )

    def bites(self, formula, narrow):
        """Tries a rule on a sample of the allowed assignments. `narrow` keeps those that obey."""
        if self._allowed is None:
            self._data = self.data(self.size)
            instance = Instance(self.text, self._data)
            everything = list(instance.assignments())
            self.rng.shuffle(everything)
            allowed = islice(filter(instance.allows, everything), SAMPLE)
            self._allowed = [list(assignment.values()) for assignment in allowed]
            self._declarations = "".join(
                line + "\n" for line in self.lines if not line.startswith(NO_DECLARATIONS)
            )
        instance = Instance(f"{self._declarations}constraint: {formula}", self._data)
        checked, cells = instance.program.constraints[-1].formula, instance.cells()
        obeying = [row for row in self._allowed if instance.value(checked, dict(zip(cells, row)))]
        bites = 0 < len(obeying) < len(self._allowed)
        if bites and narrow:
            self._allowed = obeying
        return bites
