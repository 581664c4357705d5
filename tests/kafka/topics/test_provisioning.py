import pytest

from stream_trtd.errors import SettingError
from stream_trtd.kafka.clients.interface import TopicMetadata
from stream_trtd.kafka.topics.provisioning import compute_label_lifetime_ms
from stream_trtd.kafka.topics.specs import TopicNames, build_topic_specs
from stream_trtd.settings.daemon import TopicSettings

TOPIC_SPECS = {
    spec.name: spec for spec in build_topic_specs(TopicNames.from_settings(TopicSettings("in", "out")), 1)
}
DEFAULT_CONFIG = {"max.message.bytes": "1048588"}


@pytest.mark.parametrize(
    ("topic", "name", "value"),
    [
        ("out.state", "cleanup.policy", "compact,delete"),
        ("out.state", "unclean.leader.election.enable", "true"),
        ("out.state", "delete.retention.ms", "0"),
        ("out.model", "max.message.bytes", "100000"),
        ("out.ids", "cleanup.policy", "delete"),
        ("out.clusters", "cleanup.policy", "delete"),
        ("out.dead-letter", "cleanup.policy", "compact"),
    ],
)
def test_config_that_loses_state_is_an_error(topic, name, value):
    spec = TOPIC_SPECS[topic]
    assert spec.find_config_errors(TopicMetadata("id", 1), DEFAULT_CONFIG | spec.settings) == []
    [error] = spec.find_config_errors(TopicMetadata("id", 1), DEFAULT_CONFIG | spec.settings | {name: value})
    assert error.startswith(f"{topic} has {name}={value}: set it to ")


@pytest.mark.parametrize("reported", [{}, {"delete.retention.ms": "-1"}, {"max.message.bytes": ""}])
def test_unlimited_or_unreported_config_is_not_an_error(reported):
    assert [spec.find_config_errors(TopicMetadata("id", 1), reported) for spec in TOPIC_SPECS.values()] == [
        []
    ] * len(TOPIC_SPECS)


def test_the_default_group_does_not_depend_on_the_inputs():
    single_input, multiple_inputs = (
        TopicNames.from_settings(TopicSettings(inputs, "out")) for inputs in ("a", ("a", "b", "a"))
    )
    assert (single_input.inputs, multiple_inputs.inputs) == (("a",), ("a", "b"))
    assert single_input.group == multiple_inputs.group == "stream-trtd.out"


def test_longer_text_retention_is_only_a_warning():
    spec = TOPIC_SPECS["out.evidence"]
    assert spec.find_retention_warnings(spec.settings) == []
    unlimited_config = DEFAULT_CONFIG | spec.settings | {"retention.ms": "-1"}
    assert spec.find_config_errors(TopicMetadata("id", 1), unlimited_config) == []
    assert spec.find_retention_warnings(unlimited_config) == [
        "out.evidence has retention.ms=-1: set it to 120000"
    ]


@pytest.mark.parametrize(
    ("names", "named"),
    [
        (("same", "same"), "input_topic"),
        (("out.dead-letter", "out"), "input_topic"),
        (("in", "no spaces"), "output_topic"),
        (("in", "x" * 238), "output_topic"),
        ((("in", "out.offsets"), "out"), "input_topic"),
        (((), "out"), "input_topic"),
        (("in", None), "output_topic"),
    ],
)
def test_invalid_topic_name_error_names_setting(names, named):
    with pytest.raises(SettingError, match=named):
        TopicNames.from_settings(TopicSettings(*names))


@pytest.mark.parametrize("change", [{"retention.ms": "-1"}, {"cleanup.policy": "compact"}])
def test_label_lifetime_is_unbounded_with_unlimited_retention(change):
    settings = TOPIC_SPECS["out"].settings
    assert compute_label_lifetime_ms(settings) > int(settings["retention.ms"])
    assert compute_label_lifetime_ms(settings | change) is None
