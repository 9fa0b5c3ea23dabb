"""What shows only in a process of its own: pipes, signals, terminals and what gets imported."""

import functools
import json
import os
import pty
import resource
import signal
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.request import urlopen

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from streamadj.engine import Engine

PROGRAM = [sys.executable, "-c", "from streamadj.cli import main; main()"]
REPLAY = [*PROGRAM, "replay", "--confounder", "governing", "--table-mb", "1"]
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
DEADLINE = 240
"""Seconds, which allow for compiling the engine on a busy machine."""
run = functools.partial(subprocess.run, timeout=DEADLINE)


@contextmanager
def started(words, **options):
    """A process that is killed at the deadline, with the signals that nohup or a background job would ignore."""

    def usual_signals():
        for number in (signal.SIGHUP, signal.SIGINT):
            signal.signal(number, signal.SIG_DFL)

    with subprocess.Popen(words, **PIPES | options, preexec_fn=usual_signals) as process:
        (timer := threading.Timer(DEADLINE, process.kill)).start()
        try:
            yield process
        finally:
            timer.cancel()
            process.kill()


def test_a_slow_pipe_is_answered_at_once_and_saved_on_sigterm(speeches):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    flags = ["-", "--predictions", "-", "--save", "m.sadj", "--metrics", str(port)]
    with started([*REPLAY, *flags]) as process:
        for speech in speeches[:3]:
            print(json.dumps(speech), file=process.stdin, flush=True)
            assert json.loads(process.stdout.readline())["id"] == speech["id"]
        with urlopen(f"http://127.0.0.1:{port}/metrics", timeout=DEADLINE) as page:
            assert b"streamadj_messages_total" in page.read()
        process.terminate()
        assert process.wait() == 128 + signal.SIGTERM
        assert "Interrupted after 3 records" in process.stderr.read()
    assert Engine.load("m.sadj").status().counts.messages == 3


def test_ctrl_c_leaves_whole_lines_and_the_model_that_made_them():
    Path("long.csv").write_text("text,label,governing\n" + "farms,R,a\nports,D,b\n" * 200_000)
    with started([*REPLAY, "long.csv", "--predictions", "-", "--save", "m.sadj"]) as process:
        first = process.stdout.readline()  # The full pipe now holds the run back, in the middle of a write.
        process.send_signal(signal.SIGINT)
        lines = [first, *process.stdout]
        assert process.wait() == 128 + signal.SIGINT
    assert lines[-1].endswith("}\n")
    assert len(lines) == Engine.load("m.sadj").status().counts.messages < 400_000


def test_an_interrupted_run_leaves_a_model_that_it_did_not_load(cli, speeches):
    cli("replay in.jsonl --save m.sadj")
    whole = Path("m.sadj").read_bytes()
    with started([*REPLAY, "-", "--predictions", "-", "--save", "m.sadj"]) as process:
        print(json.dumps(speeches[0]), file=process.stdin, flush=True)
        process.stdout.readline()
        process.terminate()
        assert "m.sadj is as it was" in process.stderr.read()
    assert Path("m.sadj").read_bytes() == whole
    assert Engine.load("m.interrupted-1.sadj").status().counts.messages == 1


def test_screen_ends_with_the_status_of_its_signal():
    rows = "text,label,governing\n" + "farms,R,a\nports,D,b\n" * 50_000
    with started([*PROGRAM, "screen", "/dev/stdin", "--column", "governing"]) as process:
        process.stdin.write(rows)  # It returns only when the command has begun to read.
        process.send_signal(signal.SIGINT)
        assert process.communicate() == ("", "")  # Ctrl-C also ends whatever writes to the pipe.
        assert process.returncode == 128 + signal.SIGINT


def test_a_closed_terminal_saves_the_model_and_keeps_a_second_run_out_until_then(speeches, cli):
    cli("replay in.jsonl --save m.sadj")
    screen, terminal = pty.openpty()
    again = "--load m.sadj --save m.sadj"
    words = [*PROGRAM, "replay", "-", "--predictions", "-", *again.split()]
    with started(words, stderr=terminal) as process:
        os.close(terminal)
        print(json.dumps(speeches[0] | {"id": "new"}), file=process.stdin, flush=True)
        process.stdout.readline()
        assert "another run is about to save there" in cli(f"replay in.jsonl {again}", 1).stderr
        os.close(screen)
        process.send_signal(signal.SIGHUP)
        assert process.wait() == 128 + signal.SIGHUP
    assert Engine.load("m.sadj").status().counts.messages == len(speeches) + 1


@pytest.mark.parametrize(("output", "message"), [("closed", "m.sadj was not saved"), ("/dev/full", "standard output")])
def test_status_1_means_not_saved(output, message):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as closed, open("/dev/full", "wb") as full:
        streams = PIPES | {"stdout": closed if output == "closed" else full}
        done = run([*REPLAY, "in.jsonl", "--save", "m.sadj", "--predictions", "p"], **streams)
    assert (done.returncode, os.listdir()) == (1, ["in.jsonl"])
    assert message in done.stderr


def test_a_report_that_does_not_fit_leaves_the_previous_one(cli):
    cli("replay in.jsonl --confounder governing --report page.html")
    before = Path("page.html").read_bytes()
    limit = len(before) // 2
    with open("in.jsonl") as records:  # From files, the records would be set aside on the same full disk.
        done = run(
            [*REPLAY, "-", "--report", "page.html"],
            **PIPES | {"stdin": records},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
        )
    assert (done.returncode, done.stderr) == (1, "Error: page.html: File too large\n")
    assert Path("page.html").read_bytes() == before


def test_progress_shows_on_a_terminal():
    screen, terminal = pty.openpty()
    shown = b""
    with started([*REPLAY, "in.jsonl"], stderr=terminal, stdout=subprocess.DEVNULL, env=os.environ | {"TERM": "xterm"}):
        os.close(terminal)
        with open(screen, "rb", buffering=0) as reader, suppress(OSError):
            while more := reader.read(4096):
                shown += more
    assert b"3,000 of 3,000 records" in shown


@pytest.mark.parametrize(
    ("words", "unwanted"),
    [
        (["replay", "--help"], {"numpy", "pyarrow", "rich"}),
        ([*REPLAY[3:], "in.jsonl"], {"rich", "matplotlib", "sklearn"}),
    ],
)
def test_nothing_slow_is_imported_without_need(words, unwanted):
    script = "import sys; from streamadj.cli import main; main(standalone_mode=False); print(*sys.modules)"
    done = run([sys.executable, "-c", script, *words], capture_output=True, text=True, check=True)
    assert not unwanted & set(done.stdout.splitlines()[-1].split())
    assert done.stderr == ""


@pytest.mark.parametrize("has_pandas", [True, False])
def test_nanoseconds_inside_a_column_need_no_pandas(has_pandas, tmp_path):
    if not has_pandas:
        (tmp_path / "pandas.py").write_text("raise ImportError")  # The working folder comes first on the path.
    kinds = {"at": pa.timestamp("ns", "UTC"), "took": pa.duration("ns")}
    edits = pa.array([[{"at": 1001, "took": 2002}]], pa.list_(pa.struct(kinds)))
    pq.write_table(pa.table({"text": ["a"], "label": ["b"], "edits": edits}), "in.parquet")
    words = [*PROGRAM, "replay", "in.parquet", "--keep", "edits", "--predictions", "-"]
    [edit] = json.loads(run(words, capture_output=True, check=True).stdout)["edits"]
    assert edit == {"at": "1970-01-01T00:00:00.000001Z", "took": "PT0.000002S"}


def test_redirected_input_is_an_input_too():
    with open("in.jsonl") as records:
        done = run([*REPLAY, "-", "--events", "in.jsonl"], stdin=records, capture_output=True, text=True)
    assert "would overwrite standard input" in done.stderr
