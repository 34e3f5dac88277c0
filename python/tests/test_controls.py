"""Each method reaches the control of its name. The Rust tests cover what the controls do."""

import time
from collections.abc import Iterator
from datetime import datetime, timedelta, timezone

import pytest
import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from kermes import KermesError, Server


@pytest.fixture
def client(kermes: Server) -> Iterator[redis.Redis]:
    with redis.Redis(kermes.host, kermes.port, decode_responses=True, retry=Retry(NoBackoff(), 0)) as client:
        yield client


def test_the_clock(kermes: Server, client: redis.Redis) -> None:
    kermes.freeze()
    kermes.set_time(datetime(2030, 1, 1, tzinfo=timezone.utc))
    kermes.advance(timedelta(minutes=1))
    kermes.advance(0.25)
    assert client.time() == (1_893_456_060, 250_000)
    kermes.resume()
    assert client.time() != (1_893_456_060, 250_000)


def test_a_seed(kermes: Server, client: redis.Redis) -> None:
    client.sadd("numbers", *range(100))
    picks = []
    for seed in (1, 1, 2):
        kermes.seed(seed)
        picks.append(client.srandmember("numbers", -20))
    assert picks[0] == picks[1] != picks[2]


def test_faults(kermes: Server, client: redis.Redis) -> None:
    kermes.fail("get", "ERR out of order", key="a*", times=1)
    assert client.get("b") is None
    with pytest.raises(redis.ResponseError, match="out of order"):
        client.get("a")
    assert client.get("a") is None

    kermes.delay("get", 0.05)
    started = time.monotonic()
    client.get("a")
    assert time.monotonic() - started >= 0.05

    kermes.drop("set")
    with pytest.raises(redis.ConnectionError):
        client.set("a", 1)
    kermes.clear_faults()
    assert client.set("a", 1)


def test_an_outage(kermes: Server, client: redis.Redis) -> None:
    client.set("a", 1, ex=60)
    client.set("b", 2)
    kermes.take_down()
    with pytest.raises(redis.ConnectionError):
        client.ping()
    kermes.advance(60)
    kermes.bring_up()
    assert client.mget("a", "b") == [None, "2"]


def test_checkpoints_and_reset(kermes: Server, client: redis.Redis) -> None:
    client.set("a", 1)
    kermes.checkpoint("one")
    client.incr("a")
    kermes.roll_back("one")
    assert client.get("a") == "1"
    client.close()
    kermes.reset()
    assert client.dbsize() == 0
    with pytest.raises(KermesError, match="no checkpoint is named 'one'"):
        kermes.roll_back("one")


@pytest.mark.kermes(requirepass="secret")
def test_no_fault_locks_the_controls_out_of_a_server_with_a_password(kermes: Server) -> None:
    kermes.reset()
    kermes.drop("*")
    kermes.clear_faults()
    with redis.Redis.from_url(kermes.url, password="secret") as client:
        assert client.ping()
