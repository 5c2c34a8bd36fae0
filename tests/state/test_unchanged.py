"""A value comes back from the state as it was, or is refused by name."""

import subprocess
import sys
import threading
from collections import Counter, OrderedDict, defaultdict, deque
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal
from functools import cached_property
from typing import Any, Generic, TypedDict, TypeVar
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from pydantic import BaseModel, ConfigDict, PrivateAttr, model_validator

from tests.state.graphs import cause, chain, go_on, typed, wait, writes
from tests.state.test_values import row
from threadkeep.state import StateRefused, UnreadableThread
from threadkeep.state.errors import Violation
from threadkeep.state.serde import Serializer
from threadkeep.state.values import clone, normalize, same

T = TypeVar("T")
PARIS = ZoneInfo("Europe/Paris")


class Stamp(BaseModel):
    count: int = 0


class Ticket(BaseModel):
    model_config = ConfigDict(extra="allow")
    title: str = ""
    owner: str | None = None
    stamp: Stamp | None = None
    _notes: Any = None

    @model_validator(mode="after")
    def opened(self):
        self.owner = None
        if self.stamp:
            self.stamp.count += 1
        return self


@dataclass
class Basket(Generic[T]):
    items: list[T] = field(default_factory=list)

    def __post_init__(self):
        self.items.append("bag")
        self.checked = False

    @cached_property
    def lock(self):
        return threading.Lock()


@dataclass
class Cursor:
    at: int


class Reader(BaseModel):
    _cursor: Cursor = PrivateAttr(default_factory=lambda: Cursor(0))


class Tagged(list):
    pass


serde = Serializer()
serde.declared.add_type(Ticket | Basket | Reader)
stock = JsonPlusSerializer(allowed_msgpack_modules=True)


def reloaded(value):
    return serde.loads_typed(serde.dumps_typed(value))


def spelled(value):
    """Everything about a value, worked out without the code under test."""
    if isinstance(value, np.ndarray):
        return type(value), value.dtype, value.shape, repr(value.tolist())
    if isinstance(value, BaseModel):
        fields = spelled(dict(value))
        return type(value), fields, sorted(value.model_fields_set), spelled(value.__pydantic_private__)
    if isinstance(value, Basket):
        return Basket, spelled(value.items), value.checked
    if isinstance(value, dict):
        return type(value), getattr(value, "default_factory", None), [*map(spelled, value.items())]
    if isinstance(value, list | tuple | deque):
        return type(value), getattr(value, "maxlen", None), [*map(spelled, value)]
    return typed(value)


def ticket(given, owner, notes):
    made = Ticket(**given)
    made._notes = notes
    if owner:
        made.owner = owner
    return made


def basket(items, checked):
    made = Basket[Any](items)
    made.checked = checked
    return made


def containers(inner):
    items, entries = st.lists(inner, max_size=2), st.dictionaries(st.integers(0, 3), inner, max_size=2)
    fields = {"title": st.text(max_size=2), "stamp": st.builds(Stamp), "more": inner}
    return st.one_of(
        items,
        entries,
        entries.map(OrderedDict),
        st.builds(deque, items, st.none() | st.integers(0, 3)),
        st.builds(defaultdict, st.sampled_from([None, list, int, lambda: 0]), entries),
        st.builds(ticket, st.fixed_dictionaries({}, optional=fields), st.sampled_from([None, "ana"]), inner),
        st.builds(basket, items, st.booleans()),
    )


dtypes = st.sampled_from(["?", "i2", ">u8", "f4", "c16", "U2", "S2", "M8[ns]", "m8[D]", "i1,f8"])
plain_arrays = arrays.arrays(dtypes, arrays.array_shapes(min_dims=0, max_dims=2, min_side=0, max_side=3))
leaves = st.one_of(
    st.integers(),
    st.text(max_size=3).map(Counter),
    st.datetimes(timezones=st.just(timezone(timedelta(hours=-5), "EST"))),
    plain_arrays,
    plain_arrays.map(np.transpose),
    plain_arrays.filter(np.ndim).map(lambda array: array[::2]),
)


@pytest.mark.slow
@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.recursive(leaves, containers, max_leaves=4))
def test_a_generated_value_is_stored_unchanged_or_refused(value):
    before = spelled(value)
    try:
        normalized = normalize({"field": value}, serde)["field"]
    except Violation as violation:
        assert violation.path.startswith("field")
        assert any(why in violation.rule for why in ("64 bits", "array of records", "factory"))
        return
    assert spelled(value) == spelled(normalized) == spelled(clone(normalized)) == before
    assert spelled(reloaded(normalized)) == before
    assert same(normalized, reloaded(normalized))


@pytest.mark.parametrize(
    ("value", "plain"),
    [
        (np.uint64(2**64 - 1), 2**64 - 1),
        (np.float32(0.5), 0.5),
        (np.float64("inf"), float("inf")),
        (np.True_, True),
        (np.str_("a"), "a"),
        (np.datetime64("2026-03-01"), date(2026, 3, 1)),
        (np.datetime64("2026-03-01T10:00", "ns"), datetime(2026, 3, 1, 10)),
        (np.timedelta64(3000, "ns"), timedelta(microseconds=3)),
        (np.datetime64("NaT", "ns"), None),
        (
            pd.Timestamp("2026-10-25 01:30Z").tz_convert(PARIS),
            datetime(2026, 10, 25, 2, 30, 0, 0, PARIS, fold=1),
        ),
        (pd.Timedelta(days=1), timedelta(days=1)),
        (pd.NA, None),
        (pd.NaT, None),
    ],
)
def test_a_scalar_of_numpy_or_pandas_is_stored_as_the_plain_value(value, plain):
    assert typed(normalize({value: [value]}, serde)) == typed({plain: [plain]})
    assert typed(reloaded({value: [value]})) == typed({plain: [plain]})


def with_attribute(value, name, attribute):
    setattr(value, name, attribute)
    return value


@pytest.mark.parametrize(
    ("value", "path", "rule"),
    [
        (np.array(["a"], dtype=object), "", "array of objects"),
        (np.ma.array([1], mask=[True]), "", "MaskedArray"),
        (pd.DataFrame({"a": [1]}), "", "DataFrame"),
        (pd.Timestamp(1), "", "more precise"),
        (pd.Timedelta(1), "", "more precise"),
        (np.datetime64(1, "ns"), "", "more precise"),
        (np.timedelta64(1, "M"), "", "no plain form"),
        (np.complex64(1), "", "no plain form"),
        ({pd.NaT: 1, None: 2}, "None", "two keys"),
        (with_attribute(Tagged(), "page", 2), "", "attributes of its own"),
        (with_attribute(Ticket(), "_notes", threading.Lock()), "_notes", "cannot be stored"),
        ([KeyError("a")], "0", "use its text"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_what_would_come_back_changed_is_refused(value, path, rule):
    with pytest.raises(Violation, match=rule) as caught:
        normalize(value, serde)
    assert caught.value.path == path


def test_a_cached_property_is_worked_out_again_and_a_private_type_is_declared():
    held = Basket()
    assert reloaded(held).lock is not held.lock
    assert "lock" not in vars(reloaded(held))
    assert reloaded(with_attribute(Reader(), "_cursor", Cursor(7)))._cursor == Cursor(7)


def test_the_stock_serializer_reads_the_new_forms():
    values = [deque([1], 2), Counter("a"), defaultdict(list, a=[1]), Stamp(), Reader()]
    assert stock.loads_typed(serde.dumps_typed(values)) == values


def test_a_stored_field_whose_type_has_changed_is_converted():
    assert serde.loads_typed(row(5, Stamp.__module__, "Stamp", {"count": "7"})).count == 7


def test_an_array_that_cannot_be_loaded_is_not_taken_for_none():
    with pytest.raises(UnreadableThread, match="array"):
        serde.loads_typed(stock.dumps_typed(np.array(["a"], dtype=object)))


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ({"a": [1]}, {"a": [True]}),
        (deque(), deque(maxlen=2)),
        (Decimal("1.0"), Decimal("1.00")),
        (Stamp(), Stamp(count=0)),
        (np.array([1]), np.array([1.0])),
    ],
)
def test_values_that_python_takes_for_equal_are_not_the_same(a, b):
    assert a == b
    assert not same(a, b)


class Report(TypedDict, total=False):
    flag: bool | int
    totals: dict[str, float | int]
    days: list[datetime]
    recent: deque[int]
    ticket: Ticket
    data: Any


def test_typed_fields_hold_the_same_after_a_restart(make_app):
    update = {
        "flag": np.int64(1),
        "totals": {"units": np.int64(2**60 + 1)},
        "days": [np.datetime64("2026-03-01T10:00")],
        "recent": deque([1], maxlen=2),
        "ticket": ticket({}, "ana", ["late"]),
    }
    graph = chain(Report, load=writes(update), wait=wait)
    make_app(graph).run("g", {}, thread_id="t")
    plain = {"flag": 1, "totals": {"units": 2**60 + 1}, "days": [datetime(2026, 3, 1, 10)]}
    state = go_on(make_app(graph)).state
    assert {name: spelled(state[name]) for name in update} == {
        name: spelled(value) for name, value in (update | plain).items()
    }


def test_a_refusal_names_the_field(make_app):
    app = make_app(chain(Report, load=writes({"data": {"rows": np.zeros(1, "i1,f8")}})))
    assert cause(StateRefused, app.run, "g", {}).path == "data.rows"


@pytest.mark.slow
def test_neither_library_is_imported_for_a_program_that_does_not_use_it():
    code = (
        "import sys; from threadkeep.state.values import *; from threadkeep.tools.outcomes import recordable;"
        "value = {'a': [Decimal(1)]}; normalize(value, Serializer()); recordable(value);"
        "sys.exit('numpy' in sys.modules or 'pandas' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_copy_equals_a_model_whose_private_attribute_is_not_set():
    class Cached(BaseModel):
        _total: int = PrivateAttr()

    assert clone(Cached()) == Cached()
    assert not hasattr(clone(Cached()), "_total")
