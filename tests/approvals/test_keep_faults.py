"""A kept request under races between processes, and under kills."""

import multiprocessing
import random
from collections import Counter
from contextlib import ExitStack

import pytest

from tests.approvals import desk
from threadkeep.testing import kills

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]

kills.preload("tests.approvals.desk")


def check(app, folder, thread, *, approved):
    """The call ran if and only if it was approved, the model heard that once, and every event came."""
    [request], runs = app.approvals.list(thread), app.runs.list(thread)
    assert request.status == ("approved" if approved else "rejected")
    assert len(desk.lines(folder, f"{thread}.paid")) == approved
    said = [message.text for message in app.threads.state(thread)["messages"]]
    assert sum(("Refunded." if approved else "Rejected by ana") in text for text in said) == 1
    assert (said.count("Any news?"), said[-1]) == (1, "Noted.")
    assert all(run.status in ("succeeded", "cancelled") for run in runs)
    assert set(desk.lines(folder, f"{thread}.events")) == {
        f"request.opened {request.id}",
        f"request.decided {request.id}",
        *(f"run.ended {run.id}" for run in runs),
    }


def test_a_decision_races_a_message(database, tmp_path):
    chance, orders = random.Random(0), Counter()
    with ExitStack() as stack:
        app, ends = stack.enter_context(desk.app_on(database, tmp_path)), []
        for _ in range(2):
            ours, theirs = map(stack.enter_context, multiprocessing.Pipe())
            stack.enter_context(kills.Child(desk.serve, database, tmp_path, theirs))
            theirs.close()
            ours.recv()
            ends.append(ours)
        for number in range(200):
            desk.ask(app, thread := f"t{number}", "Refund.")
            verb = chance.choice(["approve", "approve", "reject"])
            ends[0].send((chance.random() / 30, desk.decide, thread, verb))
            ends[1].send((chance.random() / 30, desk.ask, thread))
            for end in ends:
                end.recv()
            app.resume(thread)
            check(app, tmp_path, thread, approved=verb == "approve")
            orders[app.calls.list(thread)[0].on_message] += 1
    print(orders)
    assert min(orders["keep"], orders["detached"]) > 10


def test_a_kill_at_any_point_loses_no_event_and_repeats_no_call(database, tmp_path):
    with desk.app_on(database, tmp_path) as app:
        app.recover()
        points = kills.kill_at(None, desk.story, database, tmp_path, "whole").boundaries
        print(len(points))
        assert len(points) > 40
        for at in range(len(points)):
            kills.kill_at(at, desk.story, database, tmp_path, thread := f"t{at}")
            desk.story(database, tmp_path, thread)
            app.recover()
            check(app, tmp_path, thread, approved=True)
