import pytest

from tests.support.stories import MessageGenerator, PipelineHarness, build_uniform_weights

BACKGROUND_STORIES = build_uniform_weights("ant", "bee", "cat")


def build_cluster(templates, count=24):
    """Return the cluster of `count` messages, each one of `templates` filled with a unique word."""
    texts = [templates[number % len(templates)].format(f"own{number}x") for number in range(count)]
    stream = PipelineHarness().feed_messages(
        [("it", text) for text in texts] + MessageGenerator().generate_messages(BACKGROUND_STORIES, 100)
    )
    return stream.get_cluster("it")


@pytest.mark.parametrize(
    ("templates", "name"),
    [
        (
            ["Good help after flood in Tewkesbury, {}", "{} flood: good to see help reach Tewkesbury"] * 2
            + ["Help {} is good in a flood"],
            "tewkesbury",
        ),
        (["Ferry sinks off New Guinea, {}", "{} as ferry sinks near New Guinea"], "new guinea ferry sinks"),
        (
            ["Strike at Air France {}", "{} joins Air France in strike", "A strike, {}, at Air France"],
            "air france strike",
        ),
    ],
)
def test_name_starts_with_complete_subject(templates, name):
    assert build_cluster(templates).name.startswith(name)


@pytest.mark.parametrize(
    ("templates", "repeated"),
    [
        (["Volcano in Iceland {} wakes Icelandic town", "Icelandic {} volcano closes Iceland"], "iceland"),
        (["BP {} fined: British Petroleum", "Court says {} of British Petroleum (BP)"], "p"),
        (["Town flood {} #yorkflood #ukflood", "#ukflood {} flood #yorkflood in town"], "flood"),
    ],
)
def test_name_has_no_redundant_terms(templates, repeated):
    assert build_cluster(templates).name.count(repeated) == 1


@pytest.mark.parametrize(
    ("templates", "word"),
    [
        (["乌鲁木齐，地震 {}", "地震 {} 乌鲁木齐"], "乌鲁木齐"),
        (["แผ่นดินไหว {} ที่เชียงราย", "เชียงราย {} แผ่นดินไหว"], "แผ่นดินไหว"),
    ],
)
def test_terms_in_unspaced_script_are_whole_words(templates, word):
    cluster = build_cluster(templates)
    assert word in cluster.terms
    assert word in cluster.name.split()
    assert len(cluster.terms) == 2


def test_name_omits_serial_number_of_identifier():
    assert build_cluster(["{} in CVE-2030-5120", "CVE-2030-5120 and {}"]).name == "cve-2030-5120"
