from stream_trtd.trends.records import BreakingRecord, RankedStory, TopRecord
from stream_trtd.trends.scoring import score_trends

# Cluster 1 drifts from one story to another, cluster 2 is chatter, and cluster 3 has no majority.
STORIES = ["fire"] * 30 + ["flood"] * 30 + [None] * 5 + ["fire", "flood"]
CLUSTER_IDS = [1] * 60 + [2] * 5 + [3] * 2


def score_records(*records):
    return score_trends(records, STORIES, CLUSTER_IDS, range(len(STORIES)))


def test_alert_belongs_to_majority_story_near_its_time():
    alerts = [(1, 3), (1, 10), (1, 39), (2, 62), (3, 66), (9, 66)]
    assert score_records(
        *(BreakingRecord(cluster_id, "", [], 1, 1, time) for cluster_id, time in alerts)
    ) == {
        "alerts": 6,
        "false_alerts": 3,
        "stories_announced": 2,
        "median_delay_messages": (4 + 10) / 2,
        "trending_precision": None,
        "stories_trending": 0,
    }


def test_trending_precision_counts_first_ten_entries():
    entries = [RankedStory(cluster_id, "", 1, 1) for cluster_id in [1] * 9 + [2] * 5]
    scores = score_records(TopRecord(5, [], entries))
    assert (scores["trending_precision"], scores["stories_trending"], scores["alerts"]) == (0.9, 1, 0)
