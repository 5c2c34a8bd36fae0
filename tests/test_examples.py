"""Runs each example as its reader would, with no key and no input."""

import pytest

from tests.test_docs import ROOT, run_as_a_user

EXAMPLES = sorted((ROOT / "examples").glob("[!_]*.py"))


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example.name)
@pytest.mark.slow
def test_example_runs(example, tmp_path, new_database):
    done = run_as_a_user(example, folder=tmp_path, database=new_database(whole=True))
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.strip()
    source = example.read_text(encoding="utf-8")
    assert "--model" in source or "Model" not in source
