"""The `%%ccm` cell magic for Jupyter and IPython."""

from __future__ import annotations

import keyword
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from ccm.errors import CCMError
from ccm.language.check.program import Extern
from ccm.model import Model, context_of, parse, remake

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell


def load_ipython_extension(shell: InteractiveShell) -> None:
    """Register `%%ccm`. IPython calls this on `%load_ext ccm`."""
    from IPython.core.error import UsageError

    def ccm(line: str, cell: str) -> Model:
        """Read the cell as a model: `%%ccm [NAME] [extends OTHER]`.

        The model is stored as NAME, or as `model`. Its externs are the notebook's functions.
        """
        try:
            name, base = _target(line)
            model = shell.user_ns[name] = _model(cell, base, shell.user_ns)
        except CCMError as error:
            # IPython shows this kind of error without a traceback.
            raise UsageError(str(error)) from None
        return model

    shell.register_magic_function(ccm, "cell", "ccm")


def _target(line: str) -> tuple[str, str | None]:
    """The name to give the model, and that of the model which it extends."""
    words = line.split()
    base = words[-1] if words[-2:-1] == ["extends"] else None
    names = (words if base is None else words[:-2]) or ["model"]
    if len(names) > 1 or not names[0].isidentifier() or keyword.iskeyword(names[0]):
        raise CCMError("write `%%ccm`, `%%ccm NAME` or `%%ccm NAME extends OTHER`")
    return names[0], base


def _model(cell: str, base: str | None, names: Mapping[str, Any]) -> Model:
    if base is not None and not isinstance(names.get(base), Model):
        raise CCMError(f"`{base}` is not a ccm model")
    model = parse(cell) if base is None else names[base].extend(cell)
    context = context_of(model)
    offered = {
        name: names[name]
        for name, declared in context.program.declarations.items()
        if isinstance(declared, Extern) and callable(names.get(name))
    }
    return remake(model, functions=offered | dict(context.functions))
