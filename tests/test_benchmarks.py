"""Each benchmark still runs, and notices a contestant that skips work. Nothing here depends on a time."""

import json

import pytest

for peer in ("dbos", "langchain_anthropic", "langchain_openai"):
    pytest.importorskip(peer, reason="the bench extra is not installed")

from benchmarks import growth, scale  # noqa: E402
from benchmarks.__main__ import ROWS, main  # noqa: E402
from benchmarks.cast import Cast  # noqa: E402
from benchmarks.contestants import Threadkeep, Tuned, entered  # noqa: E402
from benchmarks.measure import OURS, TUNED, Bench, Result, Samples, WorkNotDone  # noqa: E402
from benchmarks.script import Thread, turn_of  # noqa: E402
from tests.models.servers import DATA  # noqa: E402


@pytest.mark.slow
def test_every_row_runs(tmp_path):
    main(["--smoke", "--out", str(tmp_path)])
    results = json.loads((tmp_path / "smoke.json").read_text())["results"]
    assert {result["row"] for result in results} == set(ROWS) - (set() if DATA.is_dir() else {"airline"})
    assert (tmp_path / "smoke.md").read_text().count("\n| ") == len(results) + 1


@pytest.mark.slow
def test_growth_times_every_public_method_command_and_route(postgres, tmp_path):
    assert len(growth.surface()) > 100
    assert growth.missing() == []
    growth.main(["--smoke", "--database", postgres, "--out", str(tmp_path)])
    assert (tmp_path / "growth.md").read_text().count("\n| `") == len(growth.ENTRIES)


@pytest.mark.slow
def test_each_contestant_of_scale_takes_its_turns(postgres, capsys):
    scale.main(["--conversations", "2", "--tokens", "5", "--seconds", "0.05", "--database", postgres])
    rows = [line.split(" | ")[:2] for line in capsys.readouterr().out.splitlines()]
    assert all([f"| {name}", "2"] in rows for name in scale.CONTESTANTS)


@pytest.mark.parametrize("limit", [0, 1, 16, 37, 900, scale.MOST])
async def test_search_for_scale_ends_just_under_the_limit(limit):
    async def is_held(count):
        return count <= limit

    assert limit / 1.125 <= await scale.most(is_held, 16) <= limit


@pytest.mark.parametrize("maker", [Threadkeep, Tuned])
async def test_thread_that_was_not_stored_is_noticed(postgres, maker):
    bench = Bench(postgres, "smoke")
    with bench.admin:
        async with entered(bench, {"one": maker}, Cast()) as contestants:
            one, thread = contestants["one"], Thread()
            await one.play(thread, turn_of(2))
            bench.admin.execute(
                f"DELETE FROM {one.schema}.checkpoint_writes WHERE position(%s IN blob) > 0",
                [thread.texts[-1].encode()],
            )
            with pytest.raises(WorkNotDone):
                await one.check(thread)


def test_ratio_is_of_samples_taken_side_by_side():
    samples = {OURS: Samples([1, 10, 2]), TUNED: Samples([3, 10, 5])}
    assert Result("", "ms", samples, 2.5).met
    assert not Result("", "ms", samples, 2.6).met
    assert not Result("", "ms", samples, 1.9, peer=None).met
    assert not Result("", "ms", samples, 50, peer=None, fault="Seq Scan").met
