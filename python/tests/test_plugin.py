"""The fixture and the processes behind it."""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

import pytest
import redis

from kermes import KermesError, Server

pytestmark = pytest.mark.kermes(maxclients=50, databases=2)


def is_running(pid: int) -> bool:
    """A zombie has ended, whether or not anybody has reaped it."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


@pytest.mark.kermes(databases=3, appendonly=True, maxmemory_policy="allkeys-lru")
def test_marks_give_settings(kermes: Server) -> None:
    with redis.Redis.from_url(kermes.url, decode_responses=True) as client:
        assert client.config_get("maxclients", "databases", "appendonly", "maxmemory-policy") == {
            "maxclients": "50",
            "databases": "3",
            "appendonly": "yes",
            "maxmemory-policy": "allkeys-lru",
        }


@pytest.mark.kermes(user="bob on nopass +@all", rename_command='FLUSHALL ""')
def test_directives_take_their_words(kermes: Server) -> None:
    with redis.Redis.from_url(kermes.url, decode_responses=True) as client:
        assert "bob" in client.acl_users()
        with pytest.raises(redis.ResponseError, match="unknown command"):
            client.flushall()


def test_a_bad_setting_is_named() -> None:
    with pytest.raises(KermesError, match="did you mean 'maxclients'"):
        Server(maxclient=1)


def test_a_port_that_another_server_has_is_refused(kermes: Server) -> None:
    with pytest.raises(KermesError, match="already in use"):
        Server(port=kermes.port)


def test_a_stopped_server_says_so() -> None:
    with Server() as server:
        assert is_running(server.pid)
    assert not is_running(server.pid)
    with pytest.raises(KermesError, match="cannot be reached"):
        server.freeze()


def test_workers_get_clean_servers_and_leave_none(pytester: pytest.Pytester) -> None:
    pytester.makepyfile("""
        import pathlib, pytest, redis

        @pytest.mark.parametrize("round", range(8))
        def test_it(kermes, round):
            pathlib.Path(f"{kermes.pid}.pid").touch()
            assert redis.Redis.from_url(kermes.url).incr("runs") == 1
    """)
    pytester.runpytest_subprocess("-n", "2").assert_outcomes(passed=8)
    pids = [int(file.stem) for file in pytester.path.glob("*.pid")]
    assert len(pids) == 8
    assert not any(map(is_running, pids))


def test_a_killed_interpreter_leaves_no_server(tmp_path: Path) -> None:
    script = "import kermes, os; s = kermes.Server(); print(s.pid, flush=True); os.kill(os.getpid(), 9)"
    environment = {**os.environ, "TMPDIR": str(tmp_path)}
    killed = subprocess.run([sys.executable, "-c", script], capture_output=True, env=environment)
    deadline = time.monotonic() + 30
    while is_running(int(killed.stdout)):
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_the_examples_in_the_docs(pytester: pytest.Pytester) -> None:
    page = (Path(__file__).parents[2] / "docs/testing.md").read_text()
    examples = "\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL))
    pytester.makepyfile(examples)
    pytester.runpytest_subprocess().assert_outcomes(passed=max(1, examples.count("def test_")))
