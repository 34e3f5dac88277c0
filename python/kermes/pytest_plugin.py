"""The `kermes` fixture, which pytest finds by itself."""

from collections.abc import Iterator

import pytest

from . import Server


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "kermes(**settings): settings for the server of the kermes fixture")


@pytest.fixture
def kermes(request: pytest.FixtureRequest) -> Iterator[Server]:
    """A new Kermes server for this test alone, with the settings of its `kermes` marks."""
    # The mark that is closest to the test wins.
    marks = reversed(list(request.node.iter_markers("kermes")))
    with Server(**{name: value for mark in marks for name, value in mark.kwargs.items()}) as server:
        yield server
