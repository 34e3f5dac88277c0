"""The server's process, with its port and its directory."""

import os
import shlex
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from contextlib import ExitStack, closing
from importlib import metadata
from pathlib import Path

from ._connection import HOST, PATIENCE_SECONDS, Connection, KermesError

_PROGRAM = "kermes-server"
_STOP_PATIENCE_SECONDS = 2.0
_TAKE_WORDS = {"user", "rename-command"}
_DEFAULTS = {
    "bind": HOST,
    "save": "",
    "enable-kermes-command": "local",
    "shutdown-on-stdin-close": "yes",
    # Neither a lagging replica nor a failed save may keep it alive.
    "shutdown-on-sigterm": "now force",
}


def server_path() -> Path:
    """The server's executable: `KERMES_SERVER` if that is set, or else the one in this package."""
    if chosen := os.environ.get("KERMES_SERVER"):
        return Path(chosen).absolute()
    for file in metadata.files("kermes") or []:
        if file.name == _PROGRAM:
            return Path(file.locate()).resolve()
    raise KermesError(f"this installation lacks {_PROGRAM}: set KERMES_SERVER to its path")


class Process:
    """Returns once the server answers. The server ends with this interpreter, even a killed one."""

    def __init__(self, settings: Mapping[str, str]) -> None:
        with ExitStack() as cleanup:
            self.directory = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="kermes-")))
            self.port = _reserve_port(int(settings.get("port", 0)), cleanup)
            options = {**_DEFAULTS, **settings, "port": str(self.port)}
            command = [str(server_path())]
            for name, value in options.items():
                command += [f"--{name}", *(shlex.split(value) if name in _TAKE_WORDS else [value])]
            self._log = self.directory / "output.log"
            with self._log.open("wb") as log:
                self._child = subprocess.Popen(
                    command, cwd=self.directory, stdin=subprocess.PIPE, stdout=log, stderr=log
                )
            cleanup.callback(self._end)
            self._await_answer()
            self._cleanup = cleanup.pop_all()

    @property
    def pid(self) -> int:
        return self._child.pid

    def stop(self) -> None:
        self._cleanup.close()

    def _await_answer(self) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not self._answers():
            if self._child.poll() is not None or time.monotonic() > deadline:
                raise KermesError(f"the server did not start:\n{self._log.read_text(errors='replace')}")
            time.sleep(0.001)

    def _answers(self) -> bool:
        try:
            with closing(Connection(self.port)) as connection:
                connection.call("PING")
        except OSError:
            return False
        except KermesError as error:
            return not str(error).startswith("LOADING")
        return True

    def _end(self) -> None:
        self._child.terminate()
        try:
            self._child.communicate(timeout=_STOP_PATIENCE_SECONDS)
        except subprocess.TimeoutExpired:
            self._child.kill()
            self._child.communicate()


def _reserve_port(wanted: int, cleanup: ExitStack) -> int:
    """That port, or any for 0. It must be free, or another server would answer in the place of ours.

    On Linux, a socket that is merely bound keeps it for the server's listener.
    """
    keeper = cleanup.enter_context(socket.socket())
    keeper.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        keeper.bind((HOST, wanted))
    except (OSError, OverflowError) as error:
        raise KermesError(f"port {wanted} cannot be used: {error}") from error
    port: int = keeper.getsockname()[1]
    if sys.platform != "linux":
        keeper.close()
    return port
