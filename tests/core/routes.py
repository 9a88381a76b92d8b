"""The ways from an instance to its result, which must all agree."""

import math

import ccm
from ccm.inference import batch, pipeline, timing
from ccm.inference.outcome import Outcome
from ccm.inference.request import Request
from ccm.model import context_of, ground_instance

RAN_LONG = "the core's search ran long, so the LP took over"
IN_STAGES = "not all rules can be kept, so the instance is solved in stages"
QUEENS = """
set T  var y[T]: T  score s[i in T] on y[i]
constraint: alldifferent(y[i] for i in T) and alldifferent(y[i] + i for i in T)
"""
"""No decoder fits both rules. So if all rows like the same columns, the search runs long."""


def core(model, data, **options):
    """The usual call. The LP may finish the search, but the core may not decline the instance."""
    with timing.recording() as record:
        result = model.solve(data, **options)
    assert record.reasons.keys() <= {RAN_LONG, IN_STAGES}, (
        f"the core declined: {', '.join(record.reasons)}"
    )
    return result


def bound(model, data):
    """Every key is bound, so the core grounds everything ahead of the call."""
    return core(model.bind(data), {})


def half_bound(model, data):
    """Every other key is bound."""
    items = list(data.items())
    return core(model.bind(dict(items[::2])), dict(items[1::2]))


def arrays(model, data, **options):
    """The array evaluator and then the core's decoders, as for an `extern` or in training."""
    return batch.solve_chunk(context_of(model), [data], Request(**options))[0][0]


def lp_stages(model, data):
    """The array evaluator, the LP and branch and cut, with no decoder before them."""
    problem = ground_instance(model, data, None)
    outcome = Outcome(problem)
    pipeline.relax(pipeline.narrowed(problem, "highs")[0], outcome, math.inf)
    return batch.results_of(context_of(model), problem, outcome, [data])[0]


def in_enough_time(model, data, seconds, is_enough=lambda result: result.values):
    """The result under a time limit, which grows while a slow machine gets too little done."""
    for limit in (seconds, 4 * seconds, 16 * seconds):
        if is_enough(result := model.solve(data, time_limit=limit)):
            break
    return result


def error_or_result(route, model, data, **options):
    """An error comes as its class and its whole text."""
    try:
        return route(model, data, **options)
    except ccm.CCMError as error:
        return type(error), str(error)


ROUTES = {route.__name__: route for route in (core, bound, half_bound, arrays, lp_stages)}
