from stream_trtd.monitoring.health import MAX_BLOCKING_SECONDS, Health


def test_loop_is_monitored_from_first_heartbeat_until_unregistered():
    now = [0.0]
    health = Health(60, lambda: now[0])
    now[0] = 1000
    assert health.get_stalled_loops() == {}
    health.record_heartbeat("labeller")
    health.record_heartbeat("learner")
    now[0] = 1060
    assert health.get_stalled_loops() == {}
    health.record_heartbeat("labeller")
    now[0] = 1061
    assert health.get_stalled_loops() == {"learner": 61}
    health.unregister_loop("learner")
    assert health.get_stalled_loops() == {}


def test_retrying_loop_is_stalled_but_not_hung():
    now = [0.0]
    health = Health(60, lambda: now[0])
    health.record_heartbeat("labeller")
    now[0] = 1000
    health.record_iteration("labeller")
    now[0] += 60 + MAX_BLOCKING_SECONDS
    assert (list(health.get_stalled_loops()), health.get_hung_loops()) == (["labeller"], {})
    now[0] += 1
    assert list(health.get_hung_loops()) == ["labeller"]
