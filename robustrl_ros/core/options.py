"""Typed settings, checked when they are built. Unknown keys are errors."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from robustrl_ros.core.errors import InputError, choose, unknown, within

_T = TypeVar("_T", bound="Options")


class Options(BaseModel):
    """Keys match in any letter case, and a key without a value takes its default."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, protected_namespaces=())
    also_valid: ClassVar[tuple[str, ...]] = ()  # keys that a caller has already taken, to offer for a mistyped one

    @model_validator(mode="before")
    @classmethod
    def _match_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        known = [field.alias or name for name, field in cls.model_fields.items()]
        matched: dict[str, Any] = {}
        for typed, value in data.items():
            key = str(typed).lower()
            if key not in known and cls.model_config.get("extra") == "forbid":
                hint = " (put a space after the colon)" if ":" in key else ""
                if value is None and key[:1].isdigit():
                    hint = " (write decimals with a point, not a comma)"
                raise InputError(unknown("key", typed, [*known, *cls.also_valid]) + hint, typed)
            if key in matched:
                raise InputError("this key is given twice", typed)
            if value is not None:
                matched[key] = value
        return matched

    @classmethod
    def build(cls: type[_T], data: Any) -> _T:
        """Validate `data`, and raise `InputError` for the first thing wrong with it."""
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            raise _explain(error, data) from None


def one_of(what: str, *choices: str) -> BeforeValidator:
    """Makes a string field take one of `choices`, in any letter case."""
    return BeforeValidator(lambda typed: choose(what, typed, choices))


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


one_or_many = BeforeValidator(_as_list)
"""Makes a list field take a single item too."""


def merged(defaults: Mapping[str, Any], stated: Mapping[str, Any]) -> dict[str, Any]:
    """`stated` over `defaults`, at every depth, with keys in any letter case."""
    result = {str(key).lower(): value for key, value in defaults.items()}
    for key, value in ((str(key).lower(), value) for key, value in stated.items() if value is not None):
        both = isinstance(value, dict) and isinstance(result.get(key), dict)
        result[key] = merged(result[key], value) if both else value
    return result


def check_format(data: dict[str, Any], newest: int, what: str) -> None:
    """Refuse a file from a later release before its unknown keys bury the cause."""
    version = next((value for key, value in data.items() if key.lower() == "format"), 1)
    with within("format"):
        if str(version).removesuffix(".0") not in map(str, range(1, newest + 1)):
            raise InputError(f"this release reads {what} of format {newest}, not {version!r}; upgrade robustrl_ros")


def _explain(error: ValidationError, data: Any) -> InputError:
    first = error.errors()[0]
    place: list[str | int] = []
    for key in first["loc"]:  # pydantic adds the names of union members, which the user never typed
        if isinstance(data, dict) and key in (folded := data | _lowered(data)):
            data = folded[key]
        elif isinstance(data, list | tuple) and isinstance(key, int) and key < len(data):
            data = data[key]
        elif first["type"] != "missing":
            continue
        place.append(key)
    cause = first.get("ctx", {}).get("error")
    if isinstance(cause, InputError):
        return InputError(cause.problem, *place, *cause.place)
    if first["type"] == "missing":
        return InputError("this is required", *place)
    if first["type"] in ("model_type", "dict_type"):
        return InputError(f"expected `key: value` pairs, not {str(first['input'])[:80]!r}", *place)
    problem = first["msg"].replace("Input should", "should").replace("Value error, ", "")
    return InputError(f"{problem}, not {str(first['input'])[:80]!r}", *place)


def _lowered(data: dict[Any, Any]) -> dict[str, Any]:
    return {str(key).lower(): value for key, value in data.items()}
