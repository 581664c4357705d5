import sys
from collections import defaultdict
from unittest.mock import patch

import numba

from stream_trtd.cli.progress import _CompilerNotice


# Isolate from the listeners that other tests' commands have registered.
@patch.object(numba.core.event, "_registered", defaultdict(list))
def compile_twice():
    with numba.core.event.install_listener("numba:compile", _CompilerNotice()):
        assert [numba.njit(lambda number: number + 1)(number) for number in (1, 2.0)] == [2, 3.0]


def test_prints_compile_notice_once_on_terminal(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    compile_twice()
    assert capsys.readouterr().err.count("Compiling") == 1


def test_prints_no_compile_notice_on_pipe(capsys):
    compile_twice()
    assert capsys.readouterr().err == ""
