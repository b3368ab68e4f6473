"""Typed settings, checked when they are built. Unknown keys are errors."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, field_validator, model_validator
from pydantic.fields import FieldInfo

from robustrl_ros.core import commas
from robustrl_ros.core.documents import NO_VALUE, WithBlanks
from robustrl_ros.core.errors import InputError, choose, unknown, within
from robustrl_ros.core.stored import is_typed
from robustrl_ros.core.units import check_units_given

_T = TypeVar("_T", bound="Options")


class Options(BaseModel):
    """Keys match in any letter case, and None stands for a key's default."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, protected_namespaces=(), defer_build=True)
    also_valid: ClassVar[tuple[str, ...]] = ()  # keys that a caller has already taken, to offer for a mistyped one

    if not TYPE_CHECKING:

        def __getattr__(self, name):
            """Stages read their private attributes at every step, and pydantic's own way to them is slow."""
            if name != "__pydantic_private__" and name in (
                private := getattr(self, "__pydantic_private__", None) or ()
            ):
                return private[name]
            return super().__getattr__(name)

    @model_validator(mode="before")
    @classmethod
    def _match_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        known = {field.alias or name: field for name, field in cls.model_fields.items()}
        matched: dict[str, Any] = {}
        for typed, value in data.items():
            key = str(typed).lower()
            if key not in known and cls.model_config.get("extra") == "forbid":
                hint = " (put a space after the colon)" if ":" in key else ""
                raise InputError(unknown("key", typed, [*known, *cls.also_valid]) + hint, typed)
            if key in matched:
                raise InputError("this key is given twice", typed)
            with within(typed):
                if isinstance(data, WithBlanks) and typed in data.blank and not _is_section(known.get(key)):
                    raise InputError(NO_VALUE)
                _check_typed(value, known[key].annotation if key in known else Any)
            if value is not None:
                matched[key] = value
        return matched

    @field_validator("*", mode="wrap")
    @classmethod
    def _booleans_are_not_numbers(cls, typed: Any, validate: Callable[[Any], Any]) -> Any:
        _check_booleans(typed, value := validate(typed))
        return value

    @classmethod
    def build(cls: type[_T], data: Any) -> _T:
        """Validate `data`, and raise `InputError` for the first thing wrong with it."""
        try:
            return cls.model_validate(data)
        except ValidationError as error:
            raise _explain(error, data) from None


def _is_section(field: FieldInfo | None) -> bool:
    """Whether to leave it blank is to leave it empty."""
    return field is not None and (isinstance(field.default, BaseModel) or field.default in ([], {}, ""))


def _check_typed(value: Any, annotation: Any) -> None:
    """Refuse what could be read in two ways, before pydantic settles on one."""
    if (
        isinstance(value, commas.Doubtful)
        and len(value) == 2
        and _holds(annotation, list)
        and _holds(annotation, float)
    ):
        raise value.refusal()
    if isinstance(value, list | tuple):
        check_units_given(value)
    elif isinstance(value, dict) and (annotation is Any or _holds(annotation, dict)):
        for key, part in value.items():
            with within(key):
                if isinstance(value, WithBlanks) and key in value.blank:
                    raise InputError(NO_VALUE)
                _check_typed(part, Any)


def _holds(annotation: Any, kind: type) -> bool:
    return (get_origin(annotation) or annotation) is kind or any(_holds(part, kind) for part in get_args(annotation))


def _check_booleans(typed: Any, value: Any) -> None:
    """pydantic reads true as 1."""
    if isinstance(value, list | tuple):
        for own, part in zip(typed if isinstance(typed, list | tuple) else [typed], value, strict=False):
            _check_booleans(own, part)
    elif isinstance(value, dict) and isinstance(typed, dict):
        _check_booleans(list(typed.values()), list(value.values()))
    elif isinstance(typed, bool) and type(value) in (int, float) and is_typed():
        raise InputError(f"expected a number, not {str(typed).lower()}")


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
        missing = [each["loc"] for each in error.errors()[1:] if each["type"] == "missing"]
        others = [str(each[-1]) for each in missing if each[:-1] == first["loc"][:-1]]
        return InputError("this is required" + f"; also missing: {', '.join(others)}" * bool(others), *place)
    if first["type"] in ("model_type", "dict_type"):
        return InputError(f"expected `key: value` pairs, not {str(first['input'])[:80]!r}", *place)
    if commas.has_comma(first["input"]):
        return InputError(f"{first['input'][:80]!r} has a comma; {commas.ADVICE}, in [brackets]", *place)
    problem = first["msg"].replace("Input should", "should").replace("Value error, ", "")
    return InputError(f"{problem}, not {str(first['input'])[:80]!r}", *place)


def _lowered(data: dict[Any, Any]) -> dict[str, Any]:
    return {str(key).lower(): value for key, value in data.items()}
