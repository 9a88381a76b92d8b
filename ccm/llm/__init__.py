"""Scores from language models, and rules that hold while one writes.

`options` is a list of labels, or each label's text, as in `{True: "yes", False: "no"}`. A reply
counts for the longest option that it starts with.
"""

import importlib
from typing import TYPE_CHECKING, Any

from ccm.errors import ModelError
from ccm.llm.logprobs import from_logprobs
from ccm.llm.votes import from_votes

if TYPE_CHECKING:
    from ccm.llm.processor import RulesProcessor
    from ccm.llm.scorer import OptionScorer

__all__ = ["OptionScorer", "RulesProcessor", "from_logprobs", "from_votes"]

_NEED_TORCH = {"OptionScorer": "ccm.llm.scorer", "RulesProcessor": "ccm.llm.processor"}


def __getattr__(name: str) -> Any:
    if name not in _NEED_TORCH:
        raise AttributeError(f"module 'ccm.llm' has no attribute {name!r}")
    try:
        return getattr(importlib.import_module(_NEED_TORCH[name]), name)
    except ModuleNotFoundError as error:
        raise ModelError(f"`{name}` needs {error.name}: pip install 'ccm-lang[llm]'") from None
