from threadkeep.backoff import Backoff
from threadkeep.lru import LRUCache


def test_delays_grow_to_their_limit_however_many_tries_there_are():
    assert [Backoff(0.5, 3).delay(tries) for tries in (0, 1, 2, 3, 10**6)] == [0.5, 1, 2, 3, 3]


def test_jitter_spreads_even_the_longest_delay():
    delays = {Backoff(1, 8, jitter=(0.75, 1)).delay(9) for _ in range(50)}
    assert len(delays) > 1 and all(6 <= delay <= 8 for delay in delays)


def test_a_full_cache_drops_what_was_put_longest_ago():
    cache = LRUCache(2)
    for number, key in enumerate("abac"):
        assert cache.put(key, number) == number
    assert [cache.get(key) for key in "abc"] == [2, None, 3]
