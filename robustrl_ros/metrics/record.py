"""The base of the typed records that results hold as JSON."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

from pydantic import BaseModel, ConfigDict, model_serializer

Json = dict[str, Any]


class Record(BaseModel):
    """Keys that it does not know are kept, and a field that was never given a value is not written."""

    model_config = ConfigDict(extra="allow", defer_build=True)

    @model_serializer(mode="wrap")
    def _without_unused(self, dump: Callable[[Any], Json]) -> Json:
        fields = type(self).model_fields
        unused = [name for name in fields.keys() - self.model_fields_set if getattr(self, name) == fields[name].default]
        return {key: value for key, value in dump(self).items() if key not in unused}

    def as_json(self) -> Json:
        """As its file holds it."""
        stored: Json = json.loads(json.dumps(self.model_dump(by_alias=True)))
        return stored
