"""`ccm solve --stats`: what settled the instances, and where the time went."""

from __future__ import annotations

import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from ccm.cli.terminal import aligned, say
from ccm.inference import timing


@contextmanager
def reporting(methods: Counter[str]) -> Iterator[None]:
    """Once the block is done, print those counts and its stages on standard error."""
    began = time.perf_counter()
    with timing.recording() as record:
        yield
    total, seconds = time.perf_counter() - began, record.seconds
    seconds["reading, writing and workers"] = total - sum(seconds.values())
    settled = [[name, f"{n:,}", f"{n / methods.total():.1%}"] for name, n in methods.most_common()]
    spent = [[name, f"{part:.3f}", f"{part / total:.1%}"] for name, part in seconds.items()]
    say("\n" + aligned([["settled by", "instances", "share"], *settled]), err=True)
    say("\n" + aligned([["stage", "seconds", "share"], *spent]), err=True)
    if record.reasons:
        reasons = [[reason, f"{count:,}"] for reason, count in record.reasons.most_common()]
        say("\n" + aligned([["took the slow way because", "instances"], *reasons]), err=True)
