from types import SimpleNamespace

import pytest

from toolrouter.config import load
from toolrouter.errors import Refusal, SettingsError
from toolrouter.quota import MAX_WINDOWS, Quota

pytestmark = pytest.mark.anyio


async def allowed(quota, client="192.0.2.1", kind="chat"):
    """How many requests succeed before one is refused."""
    for count in range(100):
        try:
            await quota.spend(client, kind)
        except Refusal:
            return count
    return "all"


@pytest.mark.parametrize(
    ("rule", "count"),
    [
        ("3/minute", 3),
        (" 3 per Minute ", 3),
        ("9/minute; 4/day;", 4),
        ("2 / 10 minutes, 9/hour", 2),
        ("5/minute;2/60 seconds", 2),
        ("0/day", 0),
        ("None", "all"),
    ],
)
async def test_a_rule_allows_its_number_of_requests(rule, count):
    assert await allowed(Quota(rule)) == count


@pytest.mark.parametrize("rule", ["", "20", "20/fortnight", "-1/day", "2/0 days", "none;2/day"])
def test_an_unreadable_rule_says_how_to_write_one(rule):
    with pytest.raises(SettingsError, match="20/minute"):
        Quota(rule)


async def test_each_kind_has_its_own_quota():
    quota = Quota("3/minute")
    counts = [await allowed(quota, kind=kind) for kind in ("search", "feedback", "chat")]
    assert counts == [15, 15, 3]


@pytest.mark.parametrize(
    ("one", "other", "left"),
    [
        ("192.0.2.1", "192.0.2.2", 2),
        ("2001:db8::1", "2001:DB8:0:0:ffff::2", 0),
        ("2001:db8::1", "2001:db8:0:1::1", 2),
        ("::ffff:192.0.2.1", "192.0.2.1", 0),
        ("::ffff:192.0.2.1", "::ffff:192.0.2.2", 2),
        ("visitor:a:1", "visitor:a:2", 2),
    ],
)
async def test_who_counts_as_one_visitor(one, other, left):
    quota = Quota("2/minute")
    await allowed(quota, one)
    assert await allowed(quota, other) == left


async def test_retry_after_is_accurate_and_refusals_are_not_counted(monkeypatch):
    now = 100.0
    monkeypatch.setattr("toolrouter.quota.time", SimpleNamespace(monotonic=lambda: now))
    quota = Quota("2/second;3/day")
    assert await allowed(quota) == 2
    with pytest.raises(Refusal, match=r"in 1 second\.") as refusal:
        await quota.spend("192.0.2.1")
    now += refusal.value.retry_after
    assert await allowed(quota) == 1
    with pytest.raises(Refusal, match="in 24 hours"):
        await quota.spend("192.0.2.1")


async def test_the_least_recently_used_windows_are_evicted():
    quota = Quota("1/day")
    await allowed(quota, "idle")
    await allowed(quota, "active")
    for n in range(MAX_WINDOWS):
        await quota.spend(str(n))
        if n % 10_000 == 0:
            assert await allowed(quota, "active") == 0
    assert [await allowed(quota, client) for client in ("active", "idle")] == [0, 1]


@pytest.mark.parametrize("proxy", ["*", "nginx", "10.0.0.0/33"])
def test_a_proxy_is_named_by_its_address(proxy):
    with pytest.raises(SettingsError, match=r"trusted_proxies.*10\.0\.0\.0/8"):
        load(trusted_proxies=[proxy])
