"""An answer in an application's schema, with the verdict on each of its fields."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from prostep.schema.steps import Verdict


@dataclass(frozen=True)
class StructuredAnswer:
    """What came of `output_cls` or `with_structured_output` for one question.

    In a result that was read back from JSON, `value` and `draft` are plain dicts.

    Attributes:
        value: The answer as an instance of the schema. By default it is None unless the result is `verified`.
        draft: A value that was built but withheld. It is for a reviewer, not for the reader.
        reason: Why there is no `value`. It is empty if there is one.
        fields: The verdict on each field that states something, under a name such as `firms[0].founder`. A required
            field for which nothing was found has one too.
    """

    value: Any = None
    draft: Any = None
    reason: str = ""
    fields: Mapping[str, Verdict] = field(default_factory=dict)

    @property
    def unsupported(self) -> tuple[str, ...]:
        """The names of the fields that were rejected, were doubted or could not be judged."""
        return tuple(name for name, verdict in self.fields.items() if verdict.label != "good")
