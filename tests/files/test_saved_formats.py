"""Every release must open the files that earlier ones saved."""

import pytest

from stream_trtd import StreamClusterer
from stream_trtd.files.state_file import load_state
from stream_trtd.serialization.chunking import FORMAT_VERSION
from tests.support import saved_file


@pytest.fixture(params=range(saved_file.FIRST_SAVED_FORMAT, FORMAT_VERSION + 1))
def saved_path(request):
    path = saved_file.get_saved_file_path(request.param)
    assert path.read_bytes()[4:6] == request.param.to_bytes(2, "big")
    return path


def get_story_size(clusterer, word):
    return sum(cluster.size for cluster in clusterer.clusters() if word in cluster.terms)


def test_copies_are_restored_with_their_deletion_keys(saved_path):
    assert any(name.startswith("copies/") for name in load_state(saved_path).core)
    clusterer = StreamClusterer.load(saved_path)
    assert get_story_size(clusterer, "marigold") == len(saved_file.COPY_IDS)

    clusterer.forget(saved_file.COPY_IDS[-10:])

    assert get_story_size(clusterer, "marigold") == len(saved_file.COPY_IDS) - 10


def test_deleted_ids_are_restored(saved_path):
    clusterer = StreamClusterer.load(saved_path)
    assert "quillon" not in clusterer.report().html.lower()

    clusterer.learn([saved_file.COPIED_TEXT] * 2, ids=[saved_file.DELETED_FUTURE_ID, "new"])

    assert get_story_size(clusterer, "marigold") == len(saved_file.COPY_IDS) + 1


def test_restored_messages_can_be_deleted(saved_path):
    clusterer = StreamClusterer.load(saved_path)
    assert get_story_size(clusterer, "zorblat") == len(saved_file.SMALL_STORY_IDS)
    assert "zorblat" in clusterer.report().html.lower()

    clusterer.forget(saved_file.SMALL_STORY_IDS)

    assert get_story_size(clusterer, "zorblat") == 0
    assert "zorblat" not in clusterer.report().html.lower()


def test_saving_in_current_format_preserves_clusters(saved_path, tmp_path):
    clusterer = StreamClusterer.load(saved_path)
    clusterer.save(tmp_path / "state")
    assert StreamClusterer.load(tmp_path / "state").clusters() == clusterer.clusters()
