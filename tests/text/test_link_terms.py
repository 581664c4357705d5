"""Messages that share a link are clustered together, and the link stays out of names."""

import pytest

from stream_trtd import StreamClusterer
from stream_trtd.settings.clustering import ClusterSettings
from stream_trtd.text.feature_extractor import FeatureExtractor
from tests.support.stories import MessageGenerator, build_uniform_weights

COMMENTS = {
    "https://news.example/dam": ["Unbelievable", "So scary", "Cousin lives nearby", "Terrible", "Stay safe"],
    "https://news.example/cup": ["Finally", "Well deserved", "Tears everywhere", "Legends", "Party tonight"],
}


@pytest.mark.parametrize("embedding", ["builtin", None])
def test_shared_link_creates_cluster_named_by_words(embedding):
    clusterer = StreamClusterer(embedding=embedding)
    clusterer.learn(
        text for _, text in MessageGenerator().generate_messages(build_uniform_weights("a", "b"), 600)
    )
    cluster_ids = set()
    for link, comments in COMMENTS.items():
        texts = [f"{comment} {link}?utm_source={index}" for index, comment in enumerate(comments)]
        labels = [*clusterer.learn(texts), *clusterer.label([link.replace("https://", "http://www.")])]
        [(cluster_id, name)] = {(label.cluster_id, label.name) for label in labels}
        cluster_ids.add(cluster_id)
        [cluster] = (cluster for cluster in clusterer.clusters() if cluster.id == cluster_id)
        words = set(" ".join(comments).lower().split())
        assert name
        assert {*name.split(" "), *cluster.terms} <= words
    assert len(cluster_ids - {None}) == 2


def test_term_count_of_links():
    texts = ["fire https://a.example/1", "fire https://www.a.example/", "https://a.example/1"]
    features = FeatureExtractor(ClusterSettings(embedding="none")).extract_features(texts)
    assert features.terms.lengths.tolist() == [3, 1, 1]
