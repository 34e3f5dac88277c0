"""A server and its controls."""

from __future__ import annotations

from datetime import datetime, timedelta
from pathlib import Path

from ._connection import HOST, Connection, KermesError
from ._process import Process


class Server:
    """An empty server on a free loopback port, in a temporary directory.

    Keywords are settings, with `_` for `-`: `Server(maxmemory="8mb", appendonly=True)`.
    Use it in a `with` statement, or call `stop`. Each control returns once it has taken effect.
    """

    host = HOST

    def __init__(self, **settings: str | int | bool | Path) -> None:
        named = {name.replace("_", "-"): _as_text(value) for name, value in settings.items()}
        self._password = named.get("requirepass")
        self._process = Process(named)
        # Tests should see no client but their own, so this is kept only where another might not get in:
        # while the server is down, and if there is a password, since a fault can strike `AUTH`.
        self._connection: Connection | None = None
        self._is_down = False

    def __enter__(self) -> Server:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def port(self) -> int:
        return self._process.port

    @property
    def url(self) -> str:
        """As in `redis://127.0.0.1:41873`. It holds no password."""
        return f"redis://{self.host}:{self.port}"

    @property
    def pid(self) -> int:
        return self._process.pid

    def stop(self) -> None:
        """Ends the process and deletes its directory."""
        self._hang_up()
        self._process.stop()

    def freeze(self) -> None:
        """Stops the clock."""
        self._control("FREEZE")

    def resume(self) -> None:
        """Lets the clock run on from where it stands."""
        self._control("RESUME")

    def advance(self, step: timedelta | float) -> None:
        """Moves the clock forward, expiring keys and timing out blocked clients. A number is seconds."""
        self._control("ADVANCE", _milliseconds(step))

    def set_time(self, time: datetime | float) -> None:
        """Sets the clock, with the effects of `advance`. A number is a Unix time in seconds."""
        self._control("SETTIME", _milliseconds(time.timestamp() if isinstance(time, datetime) else time))

    def seed(self, seed: int) -> None:
        """Makes the random choices repeatable."""
        self._control("SEED", seed)

    def fail(self, commands: str, error: str, *, key: str | None = None, times: int | None = None) -> None:
        """Answers matching commands with `error`, such as `"OOM no room"`, instead of running them.

        `commands` is a name or a pattern. With `key`, one of the command's keys must match that
        pattern. The fault lasts for `times` commands, or else until `clear_faults`.
        """
        self._control("FAIL", commands, error, *_scope(key, times))

    def delay(
        self, commands: str, delay: timedelta | float, *, key: str | None = None, times: int | None = None
    ) -> None:
        """Runs matching commands, and sends their replies late by real time. The rest is as for `fail`."""
        self._control("DELAY", commands, _milliseconds(delay), *_scope(key, times))

    def drop(self, commands: str, *, key: str | None = None, times: int | None = None) -> None:
        """Closes connections that send matching commands, which do not run. The rest is as for `fail`."""
        self._control("DROP", commands, *_scope(key, times))

    def clear_faults(self) -> None:
        """Ends every `fail`, `delay` and `drop`."""
        self._control("CLEAR")

    def take_down(self) -> None:
        """Closes every connection and refuses new ones. The data stays."""
        self._is_down = True
        self._control("DOWN")

    def bring_up(self) -> None:
        """Accepts connections again, on the same port."""
        self._is_down = False
        self._control("UP")

    def reset(self) -> None:
        """Closes every connection, and makes the server a new and empty one with its first settings."""
        self._is_down = False
        self._control("RESET")

    def checkpoint(self, name: str) -> None:
        """Keeps a copy of all keys and functions in the server's memory."""
        self._control("CHECKPOINT", name)

    def roll_back(self, name: str) -> None:
        """Replaces all keys and functions with those of a checkpoint, which stays."""
        self._control("ROLLBACK", name)

    def _control(self, *words: object) -> None:
        try:
            if not self._connection:
                self._connection = Connection(self.port)
                if self._password:
                    self._connection.call("AUTH", self._password)
            self._connection.call("KERMES", *words)
        except OSError as error:
            self._hang_up()
            raise KermesError(f"the server cannot be reached: {error}") from error
        finally:
            if not (self._is_down or self._password):
                self._hang_up()

    def _hang_up(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None


def _as_text(value: object) -> str:
    return ("yes" if value else "no") if isinstance(value, bool) else str(value)


def _milliseconds(duration: timedelta | float) -> int:
    return round((duration.total_seconds() if isinstance(duration, timedelta) else duration) * 1000)


def _scope(key: str | None, times: int | None) -> list[object]:
    return [word for pair in (("KEY", key), ("TIMES", times)) if pair[1] is not None for word in pair]
