"""Kermes for test suites: a real server in a process of its own, with a clock that you control."""

from ._connection import KermesError
from ._process import server_path
from ._server import Server

__all__ = ["KermesError", "Server", "server_path"]
