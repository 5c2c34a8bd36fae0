"""In a hostile world no effect is repeated, hidden or unapproved, and no thread is stuck."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
import uvloop
from langgraph.config import get_config

from benchmarks.hostile import agents, bank, failover
from benchmarks.hostile.books import Books
from benchmarks.hostile.oracle import Records, judge
from benchmarks.hostile.scenarios import SETTLE, SHAPES, name_of, scenario
from benchmarks.hostile.waves import Wave, play
from threadkeep import Status
from threadkeep.calls import keys
from threadkeep.tables.call_rows import WAIT

needs_server = pytest.mark.skipif(not failover.programs(), reason="needs the programs of a Postgres server")


def names(seed, count):
    return tuple(name_of(seed, number) for number in range(count))


def is_quick(name):
    answers = [answer for payment in scenario(name).payments for answer in payment.answers]
    return 0 < len(answers) < 3 and all(
        a.reply not in ("hang", "long_429") and (a.lands or 0) < SETTLE for a in answers
    )


def check(result):
    assert not result.findings, "\n\n".join([*map(str, result.findings), *result.stories.values()])
    assert result.counts["doubts"] and result.counts["effects"]


@pytest.mark.slow
def test_each_shape_of_agent_with_a_kill(database):
    quick = list(filter(is_quick, names(1, 600)))
    chosen = [name for shape in SHAPES for name in [n for n in quick if scenario(n).shape == shape][:2]]
    check(result := play(Wave(tuple(chosen), kills=(6,)), database))
    assert (result.counts["scenarios"], result.counts["kills"]) == (2 * len(SHAPES), 1)


@pytest.mark.slow
@pytest.mark.timeout(300)
@pytest.mark.parametrize(
    "wave",
    [
        pytest.param(Wave(names(2, 80), kills=(4, 7)), id="inline"),
        pytest.param(Wave(names(3, 80), workers=True, kills=(4, 7)), id="workers"),
        pytest.param(Wave(names(4, 40), kills=(5,), loop=uvloop.new_event_loop), id="uvloop"),
        pytest.param(Wave(names(5, 60), failover="synchronous"), id="synchronous", marks=needs_server),
        pytest.param(Wave(names(6, 60), workers=True, failover="lagging"), id="lagging", marks=needs_server),
    ],
)
def test_many_scenarios(database, wave):
    check(result := play(wave, database))
    assert result.counts["kills"] == len(wave.kills)


def with_a_lying_author(books):
    """Its tools declare that every exception means that nothing happened."""
    bank.Declined = Exception
    return agents.graphs(books)


@pytest.mark.slow
def test_the_simulation_catches_tools_that_take_every_error_for_a_refusal(database):
    wave = Wave(tuple(filter(is_quick, names(7, 80))), graphs=with_a_lying_author)
    assert {"repeated", "hidden"} <= {finding.fault for finding in play(wave, database).findings}


def with_keys_that_do_not_hold(books):
    """Each thread gets keys of its own."""
    derived = keys.key_for

    async def key_for(tool, args, tenant):
        return await derived(tool, args, get_config()["configurable"]["thread_id"])

    keys.key_for = key_for
    return agents.graphs(books)


@pytest.mark.slow
def test_the_simulation_catches_keys_that_do_not_hold_across_threads(database):
    rivalled = [name for name in names(8, 80) if is_quick(name) and scenario(name).rival]
    wave = Wave(tuple(rivalled), graphs=with_keys_that_do_not_hold)
    assert "repeated" in {finding.fault for finding in play(wave, database).findings}


def test_the_oracle_names_each_kind_of_fault(tmp_path):
    def faults(records):
        return {finding.fault for finding in judge(books, records)}

    def pay(key, cents):
        request = {"invoice": "a", "tool": "once_gated_sync", "run": "r", "reply": "good", "lands_at": 1}
        books.note("request", key=key, cents=cents, receipt=f"receipt-{key}", **request)
        call = {"tool": "once_gated_sync", "args": {"invoice": "a"}, "status": "succeeded"}
        return SimpleNamespace(id=key, key=key, output=f"receipt-{key}", **call)

    books = Books(tmp_path, name := next(n for n in names(0, 9) if not scenario(n).rival))
    books.note("review", key="first", run="r", cents=5)
    run = SimpleNamespace(thread_id=name, status=Status.SUCCEEDED)
    sound = Records(runs=[run], calls=[pay("first", 5)])
    assert faults(sound) == set()
    assert faults(replace(sound, calls=[])) == {"hidden"}
    waiting = SimpleNamespace(thread_id=name, status=Status.AWAITING_TOOL)
    assert faults(replace(sound, runs=[waiting])) == {"stuck"}
    wait = SimpleNamespace(id="w", key="w", tool=WAIT, args={}, status="succeeded", output="a 0")
    books.note("signal", value="a 0")
    books.note("heard", invoice="a", value="a 0")
    assert faults(sound) == {"hidden"}
    sound.calls.append(wait)
    assert faults(sound) == set()
    assert faults(replace(sound, calls=[*sound.calls, wait])) == {"repeated"}
    books.note("review", key="second", run="r", cents=4)
    assert faults(replace(sound, calls=[*sound.calls, pay("second", 5)])) == {"repeated", "unapproved"}
