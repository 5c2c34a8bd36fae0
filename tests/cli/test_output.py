"""Other people's text stays text."""

import io
import json
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import replies
from threadkeep import Approval, ToolError, tool
from threadkeep.cli import output
from threadkeep.graphs import agent
from threadkeep.testing import calls, together

NASTY = (
    "[bold]a[/nothing] \x1b[2J\x1b]0;title\x07 \x9b1m \r \x08 \u202eevil\u2066 \u200b\u3164\U000e0041 :smile:"
)


def acts_on_a_terminal(text):
    return [c for c in text if unicodedata.category(c) in ("Cc", "Cf", "Cs", "Zl", "Zp") and c != "\n"]


@pytest.mark.slow
def test_no_command_lets_text_act_on_the_terminal(cli):
    @tool(approval=Approval(description=lambda args: args["note"]))
    def send(note: str) -> str:
        raise ToolError(note)

    graph = agent(replies(together(NASTY, calls("send", note=NASTY)), NASTY), tools=[send])
    thread = "t\x9b\u202e[red]"
    seen = [cli("run", NASTY, "--thread", thread, "--user", thread, app=graph), cli("approvals")]
    [request] = cli("approvals", "--json").json
    assert request["args"] == {"note": NASTY}
    seen.append(cli("approve", request["id"], "--reason", NASTY, "--resume", app=graph))
    for words in (["threads"], ["runs"], ["calls"], ["calls", request["call_id"]], ["show", thread]):
        seen += [cli(*words), cli(*words, "--json")]
    seen.append(cli("show", "other\u202e", code=1))
    for result in seen:
        assert acts_on_a_terminal(result.out + result.err) == []
        assert "\u3164" not in result.out
    assert "[bold]a[/nothing] \\u001b[2J" in seen[1].out
    assert ":smile:" in seen[1].out


def test_arguments_under_review_are_whole_and_cannot_forge_a_line(cli):
    @tool(approval=Approval(description=lambda args: args["note"]))
    def send(note: str) -> None: ...

    note = "x" * 5000 + '\n  arguments  {"note": "harmless"}\nRequest 12345678'
    shown = cli("run", "Hi", app=agent(replies(calls("send", note=note)), tools=[send])).out
    assert json.dumps({"note": note}) in shown
    assert sum(line.startswith("  arguments") for line in shown.splitlines()) == 1
    assert sum(line.startswith("Request") for line in shown.splitlines()) == 1


@given(st.text(st.characters()))
def test_json_is_exact_and_has_nothing_invisible(text):
    shown = output.data({text: [text]})
    assert json.loads(shown) == {text: [text]}
    assert acts_on_a_terminal(shown) == []


def test_ordinary_text_of_any_script_is_left_alone():
    text = "Grüße, 你好, שלום, می\u200cشود, 👩\u200d💻 ❤\ufe0f\n\tindented"
    assert output.text(text) == text


def test_json_stays_valid_on_an_ascii_terminal(monkeypatch):
    monkeypatch.setattr("sys.stdout", stream := io.TextIOWrapper(io.BytesIO(), encoding="ascii"))
    output.json({"a": "é😀"})
    assert json.loads(stream.buffer.getvalue()) == {"a": "é😀"}


def test_columns_line_up_with_wide_characters(capsys):
    output.table(["A", "B"], [("你好", 1), ("a\nb", None)])
    assert capsys.readouterr().out == "A     B\n你好  1\na\\nb  -\n"
