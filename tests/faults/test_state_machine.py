"""Any order of messages, decisions, signals, cancels, undos, crashes and resumes on one thread keeps the promises.

Set THREADKEEP_TEST_EXAMPLES for a longer search.
"""

import itertools
import os
import random
import time
from collections import Counter

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage

from benchmarks.bank import KINDS, REFUSAL
from tests.faults import parts
from threadkeep import NOT_APPLIED, InvalidDecision
from threadkeep.tables.call_rows import WAIT
from threadkeep.testing import kills

GATED = ["gated_once", "gated_reconciled", "gated_transaction", "gated_keyed"]
TOOLS = [*KINDS, *GATED, *["keyed", "wait"] * 3, "later", "throttled", "refused"]
DEATHS = [*[None] * 8, 1, *range(3, 10), 11, 13, 15, 19]


class OneThread:
    """Each action runs in this process, or in a child that is killed at some boundary.

    Each keyed tool has one item, which every plan names again, and so does a rival thread.
    """

    def __init__(self, bank, app, seed):
        self.bank, self.app, self.thread, self.dice = bank, app, f"t{seed}", random.Random(seed)
        self.graph = self.dice.choice(["flat", "nested", "code", "code"])
        self.numbers = itertools.count()
        self.plans = []
        self.allowed = set()
        self.barred = set()
        self.rivals = []
        self.signals = {}

    def item(self, tool):
        return f"{tool}-{self.thread}" if "keyed" in tool else f"i{next(self.numbers)}"

    def calls(self):
        return [call for thread in (self.thread, *self.rivals) for call in self.app.calls.list(thread)]

    def effects(self):
        return [entry for thread in (self.thread, *self.rivals) for entry in self.bank.effects(thread)]

    def play(self, steps):
        self.message(self.dice.choice(DEATHS))
        for _ in range(steps):
            runs, said = self.runs(), " ".join(self.plans)
            weights = {
                self.message: 2,
                self.decide: 4 * bool(self.waiting("approval")),
                self.settle: 3 * bool(self.waiting("doubt")),
                self.resume: 3 * bool(runs),
                self.cancel: any(not run.status.ended for run in runs),
                self.compensate: any(run.status.ended for run in runs),
                self.rival: 2 * ("keyed" in said and len(self.rivals) < 2),
                self.resume_rivals: bool(self.rivals),
                self.signal: ("wait" in said) + 3 * bool(self.waits("pending")),
            }
            self.dice.choices(list(weights), list(weights.values()))[0](self.dice.choice(DEATHS))
            self.check()
        self.finish()

    def check(self):
        self.no_effect_is_repeated_unapproved_or_after_a_cancel()
        self.the_registry_knows_of_every_effect()
        self.each_signal_ends_one_wait_in_the_order_sent()

    def act(self, death, method, *args, **options):
        print(self.graph, method, args, options, "killed at", death)
        if death is None:
            parts.act_on(self.app, method, args, options)
        else:
            kills.kill_at(death, parts.act, self.bank, method, args, options)

    def runs(self):
        return self.app.runs.list(self.thread)

    def waiting(self, kind):
        pending = (self.app.approvals.pending(thread) for thread in (self.thread, *self.rivals))
        return [request for request in itertools.chain(*pending) if request.kind == kind]

    def waits(self, status):
        return self.app.calls.list(self.thread, tool=WAIT, status=status)

    def message(self, death):
        dice = self.dice
        replies = [dice.sample(TOOLS, dice.randint(1, 2)) for _ in range(dice.randint(1, 2))]
        fails, on_busy, compensate = (
            dice.random() < 0.25,
            dice.choice(["wait", "supersede"]),
            dice.random() < 0.5,
        )
        named = [[(name, self.item(name)) for name in reply] for reply in replies]
        self.allowed |= {item for reply in named for name, item in reply if not name.startswith("gated")}
        plan = " ".join(["+".join(map(":".join, reply)) for reply in named] + ["fail"] * fails)
        before = len(self.runs())
        # Behind a run that waits for a signal or a key, `run` would block.
        blocks = on_busy == "wait" and self.may_wait_for_others()
        options = {"thread_id": self.thread, "on_busy": on_busy, "compensate": compensate}
        self.act(death, "submit" if blocks else "run", self.graph, plan, **options)
        if len(self.runs()) > before:
            self.plans.append(plan)
        else:
            assert death is not None, "a message was dropped"

    def may_wait_for_others(self):
        plans = [plan for plan, run in zip(self.plans, self.runs(), strict=True) if not run.status.ended]
        return any("wait" in plan or "keyed" in plan for plan in plans)

    def rival(self, death):
        self.rivals.append(thread := f"{self.thread}-{len(self.rivals)}")
        self.allowed.add(self.item("keyed"))
        plan = "+".join(f"{tool}:{self.item(tool)}" for tool in ("keyed", "gated_keyed"))
        self.act(death, "run", self.dice.choice(["code", "flat"]), plan, thread_id=thread)

    def resume_rivals(self, death):
        for thread in self.rivals:
            if self.app.runs.list(thread):
                self.act(death, "resume", thread)

    def signal(self, death):
        """Its sender hears no answer the first time, and sends it again."""
        value = f"news-{len(self.signals)}"
        self.act(death and death % 6, "signal", "news", value, key=self.thread, request_id=value)
        self.signals[value] = self.app.signal("news", value, key=self.thread, request_id=value)

    def decide(self, death):
        self.review(self.dice.choice(["approve", "approve", "edit", "reject"]))
        if self.runs() and self.dice.random() < 0.5:
            self.resume(death)

    def review(self, verb):
        request = self.waiting("approval")[-1]
        print(verb, request.thread_id, request.args)
        if verb == "reject":
            self.app.approvals.reject(request.id, by="bo")
        elif verb == "edit" and "keyed" in request.tool:
            with pytest.raises(InvalidDecision, match="its key"):
                self.app.approvals.approve(request.id, by="ana", args={"item": "another"})
        else:
            item = request.args["item"] + "-edited" * (verb == "edit")
            self.app.approvals.approve(request.id, by="ana", args={"item": item})
            self.allowed.add(item)

    def settle(self, _=None):
        call = self.app.calls.get(self.waiting("doubt")[0].call_id)
        self.app.calls.resolve(call.id, self.look_up(call), by="ana")

    def look_up(self, call):
        """Calls with a key share it, so a receipt that another of them has is not this one's."""
        others = {other.output for other in self.calls() if other.id != call.id}
        entries = self.bank.requests(call.thread_id)
        return next(
            (e.receipt for e in entries if e.key == call.key and e.receipt not in others), NOT_APPLIED
        )

    def resume(self, death):
        self.act(death, "resume", self.thread)

    def cancel(self, death):
        target = next(run for run in self.runs() if not run.status.ended)
        self.act(death, "cancel", self.thread)
        if self.runs()[[run.id for run in self.runs()].index(target.id)].stop_reason:
            plan = self.plans[[run.id for run in self.runs()].index(target.id)]
            items = {call.split(":")[-1] for call in plan.replace("+", " ").split() if "keyed" not in call}
            self.barred |= {item + end for item in items for end in ("", "-edited")} - self.done().keys()

    def compensate(self, death):
        self.act(death, "compensate", [run for run in self.runs() if run.status.ended][-1].id)

    def done(self):
        return Counter(entry.item for entry in self.effects())

    def no_effect_is_repeated_unapproved_or_after_a_cancel(self):
        done = self.done()
        for item, times in done.items():
            if "keyed" not in item:
                assert times == 1
            elif item.startswith("undo-"):
                assert times <= done[item.removeprefix("undo-")]
            else:  # an undo frees the key
                assert times <= done[f"undo-{item}"] + 1
        assert {item.removeprefix("undo-") for item in done} <= (self.allowed - self.barred) & done.keys()

    def the_registry_knows_of_every_effect(self):
        on_record = [call for call in self.calls() if not call.follows]
        for entry in self.effects():
            own = [call for call in on_record if call.key == entry.key]
            assert any(c.output == entry.receipt or c.status == "started" or c.unknown for c in own)

    def each_signal_ends_one_wait_in_the_order_sent(self):
        taken = sorted(call.output for call in self.waits("succeeded"))
        assert taken == sorted(list(self.signals)[: len(taken)])
        assert {value for value, delivered in self.signals.items() if delivered} <= set(taken)
        if self.waits("pending") and self.runs()[-1].status.waiting:
            assert len(taken) == len(self.signals), "a signal and a wait have missed each other"

    def is_at_rest(self, thread):
        return all(run.status.ended and run.at_rest for run in self.app.runs.list(thread))

    def finish(self):
        """Whatever has happened, a person and `resume` bring the thread to rest, and it takes another turn."""
        for _ in range(60):
            if self.waiting("doubt"):
                self.settle()
            elif self.waiting("approval"):
                self.review("approve")
            elif self.waits("pending"):
                self.signal(None)
                self.resume(None)
            elif busy := [t for t in (self.thread, *self.rivals) if not self.is_at_rest(t)]:
                time.sleep(0.02)
                for thread in busy:
                    self.act(None, "resume", thread)
            else:
                break
        assert all(map(self.is_at_rest, (self.thread, *self.rivals))), "a thread is stuck"
        for run in self.runs():
            assert run.error is None or "plan says to fail" in run.error or REFUSAL in run.error
        started = [run for run in self.runs() if any(status == "running" for status, _ in run.moves)]
        last = self.app.run(self.graph, "read:last", thread_id=self.thread)
        assert last.status == "succeeded"
        self.check()
        records, messages = self.app.calls.list(self.thread), last.state["messages"]
        assert not [c for c in records if c.status in ("pending", "ready", "started", "in_doubt")]
        receipts = {entry.receipt for entry in self.effects()}
        text = " ".join(message.text for message in messages)
        assert "Error: None" not in text and "Not run. None" not in text
        finished = {run.id for run in self.runs() if run.status == "succeeded"}
        for call in records:
            if call.status == "succeeded" and call.effect != "read":
                assert call.output in receipts
                is_owed = not call.undoes and (call.run_id in finished or not call.place)
                assert not is_owed or call.output in text, "the model or the code was not told of an effect"
        said = [m.text for m in messages if isinstance(m, HumanMessage) and not m.name]
        assert said[:-1] == [p for p, run in zip(self.plans, self.runs(), strict=False) if run in started]
        asked = [call["id"] for m in messages if isinstance(m, AIMessage) for call in m.tool_calls]
        assert asked == [m.tool_call_id for m in messages if isinstance(m, ToolMessage)]


@pytest.fixture
def app(bank):
    with bank.app(max_crashes=100) as app:
        yield app


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(int(os.environ.get("THREADKEEP_TEST_EXAMPLES", 8))))
def test_no_order_of_events_breaks_a_promise(bank, app, seed):
    OneThread(bank, app, seed).play(steps=10)
