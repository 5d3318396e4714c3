import json
from typing import NamedTuple

import pandas as pd
import pytest

from plumbfit.cli import main


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=lambda word: pytest.fail(f"{word} in JSON"))


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, line):
    """Run a command in this process, in a folder that holds line.csv."""
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(line).to_csv("line.csv", index=False)

    def command(*arguments):
        return Ran(main([str(argument) for argument in arguments]), *capsys.readouterr())

    return command
