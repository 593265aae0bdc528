# SPDX-License-Identifier: LGPL-2.1-or-later
"""Python values as caps fields and properties, and back."""

import json
import math
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from ctypes import c_double, c_int, c_void_p, sizeof
from fractions import Fraction
from typing import Any

from ._native import GParamSpec, GValue, Owned, RangeError, c_text, gst, take_text

READABLE, WRITABLE = 1, 2
MAX_INT = 2**31 - 1
INTEGERS = {b"gint", b"guint", b"glong", b"gulong", b"gint64", b"guint64"}
FIELD_TYPES = {
    bool: b"gboolean",
    int: b"gint",
    float: b"gdouble",
    str: b"gchararray",
    Fraction: b"GstFraction",
    list: b"GstValueArray",
}


@contextmanager
def gvalue(gtype: int = 0) -> Iterator[GValue]:
    value = GValue()
    if gtype:
        gst.g_value_init(value, gtype)
    try:
        yield value
    finally:
        gst.g_value_unset(value)


def _plain(item: Any) -> Any:
    """Without arrays, their scalars, tuples and paths."""
    if hasattr(item, "tolist"):
        return item.tolist()
    if isinstance(item, list | tuple):
        return [_plain(entry) for entry in item]
    if isinstance(item, Mapping):
        return {key: _plain(entry) for key, entry in item.items()}
    return os.fspath(item) if isinstance(item, os.PathLike) else item


def _spell(item: object) -> str:
    """As in a launch line."""
    if isinstance(item, list):
        return f"<{','.join(map(_spell, item))}>"
    return str(item)


def _fit(rate: Fraction) -> Fraction:
    """As a fraction of 32-bit integers, and a short one if it came from a float."""
    most = max(1, MAX_INT // (math.floor(abs(rate)) + 1))
    if rate.denominator <= most:
        return rate
    return rate.limit_denominator(min(most, 10_000)) or rate.limit_denominator(most)


def _fill(value: GValue, item: object, spec: int | None = None) -> bool:
    kind = gst.g_type_name(value.type)
    if kind == b"GstValueArray" and isinstance(item, int | float):
        item = [item]
    if kind == b"GstFraction" and isinstance(item, float) and math.isfinite(item):
        item = _fit(Fraction(item))
    if kind != b"gchararray":
        return bool(gst.gst_value_deserialize_with_pspec(value, c_text(_spell(item)), spec))
    if isinstance(item, str):
        gst.g_value_set_string(value, c_text(item))
    return item is None or isinstance(item, str)


def _read(value: GValue) -> Any:
    kind = gst.g_type_name(value.type)
    if kind == b"gchararray":
        text = gst.g_value_get_string(value)
        return None if text is None else os.fsdecode(text)
    if kind == b"GstValueArray":
        count = gst.gst_value_array_get_size(value)
        return [_read(gst.gst_value_array_get_value(value, i).contents) for i in range(count)]
    text = take_text(gst.gst_value_serialize(value))
    if kind == b"gboolean":
        return text == "true"
    if kind in (b"gfloat", b"gdouble"):
        return float(text)
    if kind == b"GstFraction":
        return Fraction(text)
    return int(text) if kind in INTEGERS else text


def _framerate(item: Any) -> Fraction:
    try:
        rate = Fraction(item)
    except TypeError:
        raise TypeError(f"Field framerate is {item!r}; expected a number") from None
    except (ArithmeticError, ValueError):
        rate = None
    if rate is None or not 0 <= rate <= MAX_INT:
        raise ValueError(f"Field framerate is {item!r}; expected a number that is not negative")
    return _fit(rate)


def as_field(name: str, item: object) -> object:
    """A value of one of the FIELD_TYPES."""
    plain = _plain(item)
    if name == "framerate":
        return _framerate(plain)
    if isinstance(plain, str):
        plain.encode()  # caps take no lone surrogates
    if isinstance(plain, dict):
        return json.dumps(plain)
    if isinstance(plain, list) and all(isinstance(entry, int | float) for entry in plain):
        return [float(entry) for entry in plain]
    if isinstance(plain, list) or type(plain) not in FIELD_TYPES:
        raise TypeError(f"Field {name} is {item!r}; expected a number, numbers, text or a dict")
    return float(plain) if isinstance(plain, int) and abs(plain) > MAX_INT else plain


def set_fields(caps: Owned, fields: Mapping[str, object]) -> None:
    for name, item in fields.items():
        with gvalue(gst.g_type_from_name(FIELD_TYPES[type(item)])) as value:
            if not _fill(value, item):
                raise ValueError(f"Field {name} cannot be {item!r}")
            gst.gst_caps_set_value(caps, name.encode(), value)


def get_fields(caps: int) -> dict[str, Any]:
    structure = gst.gst_caps_get_structure(caps, 0)
    count = gst.gst_structure_n_fields(structure)
    names = [gst.gst_structure_nth_field_name(structure, i) for i in range(count)]
    return {n.decode(): _read(gst.gst_structure_get_value(structure, n).contents) for n in names}


def _range_of(spec: int) -> tuple[float, float] | None:
    """Of a number, or of each in a list. It follows the GParamSpec, as does a list's own spec."""
    kind, extra = gst.g_type_name(GParamSpec.from_address(spec).type), spec + sizeof(GParamSpec)
    if kind == b"GstValueArray":
        entry = c_void_p.from_address(extra).value
        return _range_of(entry) if entry else None
    if kind not in (b"gint", b"gdouble"):
        return None
    least, most = ((c_int if kind == b"gint" else c_double) * 2).from_address(extra)
    return least, most


class Property:
    """One property of one element."""

    def __init__(self, element: Owned, name: str):
        self._element, self._name = element, name.replace("_", "-").encode()
        self._title = f"{self._name.decode()} of {take_text(gst.gst_object_get_name(element))}"
        klass = c_void_p.from_address(element.address)
        self._address = gst.g_object_class_find_property(klass, self._name)
        if not self._address:
            raise ValueError(f"There is no property {self._title}")
        self._spec = GParamSpec.from_address(self._address)
        self.takes_sample: bool = gst.g_type_name(self._spec.type) == b"GstSample"

    def get(self) -> Any:
        if self.takes_sample or not self._spec.flags & READABLE:
            raise ValueError(f"Property {self._title} cannot be read")
        with gvalue(self._spec.type) as value:
            gst.g_object_get_property(self._element, self._name, value)
            return _read(value)

    def _check_range(self, value: GValue) -> None:
        """This project's elements take any number, and then stop the pipeline with an error."""
        if limits := _range_of(self._address):
            given = _read(value)
            numbers = given if isinstance(given, list) else [given]
            if not all(limits[0] <= number <= limits[1] for number in numbers):
                raise RangeError(
                    f"Property {self._title} is {given}, "
                    f"but must be from {limits[0]:.10g} to {limits[1]:.10g}"
                )

    def set(self, item: object, *, check_only: bool = False) -> None:
        if not self._spec.flags & WRITABLE:
            raise ValueError(f"Property {self._title} is read only")
        with gvalue(self._spec.type) as value:
            if self.takes_sample:
                gst.g_value_set_boxed(value, item)
            elif not _fill(value, _plain(item), self._address) or gst.g_param_value_validate(
                self._address, value
            ):
                raise ValueError(f"Property {self._title} cannot be {item!r}")
            self._check_range(value)
            if not check_only:
                gst.g_object_set_property(self._element, self._name, value)
