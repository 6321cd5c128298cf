from skysift.jit import kernel


def test_a_kernel_runs_where_it_cannot_be_cached(monkeypatch):
    monkeypatch.setattr("numba.core.caching.CacheImpl._locator_classes", [])

    def double(value):
        return 2 * value

    assert kernel(double)(21) == 42
