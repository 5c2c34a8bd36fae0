"""The demo's other system: a payment ledger in a file. It pays whenever it is asked, even twice."""

import json
import uuid
from pathlib import Path
from typing import Any

LEDGER = Path(".threadkeep-demo/ledger.jsonl")


def pay(order_id: str, cents: int, *, reference: str, thread_id: str) -> dict[str, Any]:
    payment = {"payment": f"pay-{uuid.uuid4().hex[:6]}", "order_id": order_id, "cents": cents}
    LEDGER.parent.mkdir(exist_ok=True)
    (LEDGER.parent / ".gitignore").write_text("*\n")
    with LEDGER.open("a", encoding="utf-8") as ledger:
        ledger.write(json.dumps(payment | {"reference": reference, "thread_id": thread_id}) + "\n")
    return payment


def payments(thread_id: str) -> list[dict[str, Any]]:
    lines = LEDGER.read_text(encoding="utf-8").splitlines() if LEDGER.exists() else []
    return [entry for entry in map(json.loads, lines) if entry.pop("thread_id") == thread_id]
