"""The part of `Model` that a service needs: what it takes, and whether an answer is coherent."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ccm.data.sets import Instance
from ccm.errors import DataError, ModelError
from ccm.ground.build import Values
from ccm.ground.context import Context
from ccm.inference import checking
from ccm.inference.allowed import allowed
from ccm.language.source import Source
from ccm.result import Check, Result

if TYPE_CHECKING:
    from ccm.explain.repair import Repair
    from ccm.schemas import listing
    from ccm.schemas.fields import Field
    from ccm.schemas.form import Form


class Contract(ABC):
    _context: Context
    _sources: tuple[Source, ...]
    _form: Form | None

    @property
    def source(self) -> str:
        """The model's text, without that of its imports."""
        return "\n".join(each.text.rstrip("\n") + "\n" for each in self._sources if each.text)

    def check(
        self, values: Any, data: Instance | None = None, *, strict: bool | None = None
    ) -> Check:
        """Which rules a value for every variable breaks. Scores play no part.

        `values` is a result, or in the form of its `values`. A model from a schema also takes the
        answer as JSON text, a dict or an object of its class. An unknown value is a `DataError`.
        """
        context, values = self._with_strict(strict)._context, _values_of(values)
        if self._form is not None:
            values, data = self._form.for_checking(context, values, data)
        return checking.check(context, values, {} if data is None else data)

    def allowed(self, data: Instance | None = None, given: Values | None = None) -> dict[str, Any]:
        """In the form of a result's values: for each entry, the values that some answer takes.

        It needs no scores, but scores of -inf, mesos' domains and priorities count. If nothing is
        allowed, every list is empty.
        """
        return allowed(self._context, {} if data is None else data, given)

    def repair(
        self,
        values: Any,
        data: Instance | None = None,
        given: Values | None = None,
        *,
        strict: bool | None = None,
    ) -> Repair:
        """The answer that keeps the rules and changes the fewest fields, and why each changed.

        It takes what `check` does. Inputs never change, and `given` protects a variable. With a
        schema, a list counts as one field, and so does an object that becomes null or stops being
        null. A missing or misspelt value is mended too, and ties go to changing later fields and
        moving numbers least.
        """
        from ccm.explain.repair import repair

        context, values = self._with_strict(strict)._context, _values_of(values)
        if self._form is None:
            return repair(context, values, {} if data is None else data, given)
        from ccm.schemas.repair import repair as repair_fields

        return repair_fields(self._form, context, values, data, given)

    def schema(self) -> dict[str, Any]:
        """The JSON Schema of an instance. Like `strict`, it refuses an unknown key.

        It does not require what is bound or learned. It cannot say that two arrays have one length,
        so solving may refuse more.
        """
        from ccm.schemas.instance import instance_schema

        return instance_schema(self._listing, self._form)

    @cached_property
    def _listing(self) -> listing.Listing:
        from ccm.schemas.listing import Listing

        return Listing(self._context)

    @property
    def sets(self) -> tuple[listing.SetInfo, ...]:
        """A read-only record for each of its sets."""
        return self._listing.sets

    @property
    def inputs(self) -> tuple[listing.InputInfo, ...]:
        """A read-only record for each of its inputs."""
        return self._listing.inputs

    @property
    def variables(self) -> tuple[listing.VariableInfo, ...]:
        """A read-only record for each of its variables."""
        return self._listing.variables

    @property
    def scores(self) -> tuple[listing.ScoreInfo, ...]:
        """A read-only record for each of its scores and mesos."""
        return self._listing.scores

    @property
    def rules(self) -> tuple[listing.RuleInfo, ...]:
        """A read-only record for each of its constraints."""
        return self._listing.rules

    # From here on, only for a model from a schema.

    @property
    def fields(self) -> tuple[Field, ...]:
        """The schema's fields in its order, each object before what it holds."""
        return self._schema("fields").fields

    @property
    def json_schema(self) -> dict[str, Any]:
        """The JSON Schema of an answer."""
        return copy.deepcopy(self._schema("json_schema").schema)

    def split(self, answer: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        """An answer, whole or partial, as the model's data and as values that can be `given`."""
        parts = self._schema("split").split(answer, self._context.keys is not None)
        parts.require_options()
        return parts.data, parts.values

    def answer(self, result: Result | Values, data: Instance | None = None) -> Any:
        """A result as an object of the schema's class, or else as JSON has it.

        Its text and numbers come from `data`.
        """
        return self._schema("answer").answer(self._context, _values_of(result), data)

    def _schema(self, asked: str) -> Form:
        if self._form is None:
            raise ModelError(f"`{asked}` is for a model that `from_schema` made")
        return self._form

    @abstractmethod
    def _with_strict(self, strict: bool | None) -> Contract: ...


def _values_of(answer: Any) -> Any:
    if isinstance(answer, Result) and answer.objective is None:
        raise DataError(f"this result has no answer, since its status is {answer.status}")
    return answer.values if isinstance(answer, Result) else answer
