"""Parent links, and rivals that are neither merged nor linked."""

from benchmarks.runs import override_hyperparameters
from stream_trtd import ClusterTable, StreamClusterer
from stream_trtd.clustering.corrections.edits import Edit
from tests.support.news import NewsFeed


def create_part(feed, name, story):
    def generate_text():
        subject = f"with {name}" if feed.rng.random() < 0.75 else ""
        return f"{subject} {feed.generate_text(story)} {feed.generate_text(story)}"

    return generate_text


def build_table(feed):
    table = ClusterTable()
    for event in feed.events:
        table.apply(event)
    return table


NARROW_MERGING = override_hyperparameters(member_log_odds=3.0, confident_log_odds=3.0, merge_log_odds=4.0)
"""Keeps parts that share only a name in separate clusters, so that they are linked instead."""


def play_storm(hyperparameters=NARROW_MERGING):
    feed = NewsFeed(batch_size=10, hyperparameters=hyperparameters).play(2000)
    shark, tomb, taxi = (create_part(feed, "Orla", story) for story in ("shark", "tomb", "taxi"))
    other = create_part(feed, "Brennock", "cheese")
    feed.play(300, {shark: 0.2}).play(600, {shark: 0.1, tomb: 0.05, taxi: 0.05, other: 0.05})
    return feed, shark, other, list(map(feed.get_cluster_id, (shark, tomb, taxi, other)))


def test_parts_of_a_story_share_a_root_and_are_announced_and_ranked_once():
    feed, shark, other, cluster_ids = play_storm()
    assert len(set(cluster_ids)) == 4
    assert [build_table(feed).resolve_root(cluster_id).id for cluster_id in cluster_ids] == [
        cluster_ids[0]
    ] * 3 + cluster_ids[3:]
    assert feed.announced_stories == feed.trending_stories == [shark, other]
    table, ranking = build_table(feed), feed.rankings[-1]
    assert ranking.trending[0].size == sum(
        story.size for story in ranking.stories if table.resolve_root(story.cluster_id).id == cluster_ids[0]
    )


def test_parts_that_share_a_name_are_one_story_by_default():
    feed, shark, other, cluster_ids = play_storm(hyperparameters=None)
    *part_roots, other_root = (build_table(feed).resolve_root(cluster_id).id for cluster_id in cluster_ids)
    assert len(set(part_roots)) == 1
    assert other_root not in part_roots
    assert feed.announced_stories == [shark, other]


def test_merging_a_root_into_its_part_leaves_no_cycle():
    feed, _, _, (root_id, part_id, sibling_id, _) = play_storm()
    feed.record_update(feed.learner.apply_edit(Edit("merge", root_id, into=part_id)))
    parent_ids = {cluster.id: cluster.parent_id for cluster in feed.learner.list_clusters(False)}
    assert (parent_ids[part_id], parent_ids[sibling_id]) == (None, part_id)
    assert build_table(feed).resolve_root(root_id).id == part_id


def test_parts_of_a_dissolved_root_stay_one_story():
    feed, _, _, (root_id, part_id, sibling_id, _) = play_storm()
    feed.record_update(feed.learner.apply_edit(Edit("dissolve", root_id)))
    table = build_table(feed)
    assert table.resolve_root(part_id).id == table.resolve_root(sibling_id).id


def test_like_events_in_different_places_are_neither_merged_nor_linked():
    templates = [
        "Heavy flooding closes roads in {}",
        "Rivers rise as flooding spreads across {}",
        "Homes evacuated after flooding in {}",
        "More rain adds to flooding in {}",
        "Army helps with flooding in {}",
    ]
    clusterer, places = StreamClusterer(), ("Norway", "Bolivia")
    labels = clusterer.learn([template.format(place) for template in templates for place in places])
    assert [label.cluster_id for label in labels] in ([0, 1] * 5, [1, 0] * 5)
    assert [cluster.parent_id for cluster in clusterer.clusters()] == [None, None]
