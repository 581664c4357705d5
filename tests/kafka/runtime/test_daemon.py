from stream_trtd.cli.commands.run import SECTIONS
from stream_trtd.kafka.runtime import daemon
from stream_trtd.kafka.topics.specs import TopicNames
from stream_trtd.monitoring.health import Health
from stream_trtd.monitoring.server import Monitor
from stream_trtd.page.server import Page
from stream_trtd.settings.daemon import TopicSettings
from stream_trtd.settings.loader import load_settings


def test_slow_compilation_is_not_a_stall(monkeypatch):
    now, stalled_loops = [0.0], []
    health = Health(60, lambda: now[0])

    def compile_slowly(_):
        now[0] += 600
        stalled_loops.append(health.get_stalled_loops())
        raise InterruptedError

    monkeypatch.setattr(daemon, "connect", lambda *_: None)
    monkeypatch.setattr(daemon, "warm_up_jit", compile_slowly)
    flags = {
        "bootstrap_servers": "127.0.0.1:9092",
        "input_topic": "in",
        "output_topic": "out",
        "embedding": "none",
    }
    settings = load_settings(SECTIONS, flags, {})
    topic_names = TopicNames.from_settings(settings[TopicSettings])

    daemon.Daemon(settings, topic_names, Monitor(None, health, ""), Page("test", ())).run(lambda: False)

    assert stalled_loops == [{}]
