"""Just enough of the protocol to send commands that answer with one line."""

import socket

HOST = "127.0.0.1"
PATIENCE_SECONDS = 60.0


class KermesError(Exception):
    """The server did not start, cannot be reached, or has refused a control."""


class Connection:
    def __init__(self, port: int) -> None:
        self._socket = socket.create_connection((HOST, port), timeout=PATIENCE_SECONDS)
        self._replies = self._socket.makefile("rb")

    def call(self, *words: object) -> None:
        encoded = [str(word).encode() for word in words]
        arguments = b"".join(b"$%d\r\n%b\r\n" % (len(word), word) for word in encoded)
        self._socket.sendall(b"*%d\r\n%b" % (len(encoded), arguments))
        reply = self._replies.readline().decode(errors="replace").rstrip()
        if not reply:
            raise ConnectionResetError("it closed the connection")
        if reply.startswith("-"):
            raise KermesError(reply[1:].removeprefix("ERR "))

    def close(self) -> None:
        self._replies.close()
        self._socket.close()
