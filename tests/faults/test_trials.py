"""Small versions of the trials with real workers: a batch of invoices, and a provider's outage."""

import pytest

from benchmarks import invoices, outage

pytestmark = [pytest.mark.slow, pytest.mark.timeout(300)]


def test_each_invoice_is_paid_once_or_is_in_the_inbox(postgres):
    outcome = invoices.trial(postgres, invoices=80, workers=2, kills=2, seed=0)
    assert outcome.faults == []
    assert (outcome.counts["payments"], outcome.counts["approvals"], outcome.counts["kills"]) == (80, 4, 2)
    assert all(outcome.counts[what] for what in ("in the inbox", "answered '429'", "answered 'lost answer'"))


def test_the_trial_notices_a_bank_that_paid_twice(postgres, monkeypatch):
    respond = invoices.Bank.respond

    def twice(bank, sent):
        for _ in range(3 * (sent["invoice"] == "I-0")):
            respond(bank, sent)
        return respond(bank, sent)

    monkeypatch.setattr(invoices.Bank, "respond", twice)
    faults = invoices.trial(postgres, invoices=3, workers=1, kills=0, seed=0).faults
    assert any(fault.startswith("I-0 was paid") for fault in faults)


def test_queued_runs_finish_after_an_outage(postgres):
    outcome = outage.trial(postgres, runs=10, seconds=8, workers=1)
    assert (outcome.statuses, outcome.right, outcome.answered) == ({"succeeded": 10}, 10, 10)
    assert outcome.refused > 30  # more than the SDK's own retries
