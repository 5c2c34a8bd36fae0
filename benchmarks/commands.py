"""How long the command line takes, from start to exit."""

import subprocess
import sys
from functools import partial
from pathlib import Path

from benchmarks.cast import Cast
from benchmarks.contestants import Threadkeep, entered
from benchmarks.measure import OURS, Bench, Result, Results, Samples, require
from benchmarks.script import Thread, turn_of


async def commands(bench: Bench) -> Results:
    """The command line"""

    async def trial(command: list[str], wanted: str, samples: Samples) -> None:
        with samples.timing():
            done = subprocess.run(command, capture_output=True, text=True)
        require(
            done.returncode == 0 and wanted in done.stdout, f"{command[1]} said: {done.stdout}{done.stderr}"
        )

    async with entered(bench, {OURS: Threadkeep}, Cast(approval=True)) as contestants:
        ours, turn = contestants[OURS], turn_of(1)
        Thread().begin(turn)
        await ours.app.run("g", turn.user)
    program = str(Path(sys.executable).with_name("threadkeep"))
    python = partial(trial, [sys.executable, "-c", "print('up')"], "up")
    for args, wanted, target in (
        (["--help"], "approvals", 300),
        (["approvals", "--database", ours.url], "lookup", 700),
    ):
        samples = await bench.compare({OURS: partial(trial, [program, *args], wanted), "bare Python": python})
        yield Result(f"`threadkeep {args[0]}`", "ms", samples, target, None)
