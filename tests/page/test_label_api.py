import json

import numpy as np
import pytest

from stream_trtd.page.label_api import MAX_BODY_BYTES, MAX_TEXT_COUNT, LabelApi
from stream_trtd.page.server import serve_page
from stream_trtd.pipeline.pipeline import Pipeline
from stream_trtd.settings.clustering import ClusterSettings
from stream_trtd.settings.monitoring import PageSettings
from tests.support.memory.deployment import MemoryDeployment, get_demo_messages
from tests.support.web import fetch_url

TEXTS = [
    *("Harbour fire spreads", "Crews fight harbour fire", "Harbour fire is out"),
    *("Budget vote today", "Budget vote is delayed", "Senate budget vote fails"),
]


@pytest.fixture(scope="module")
def server():
    with serve_page(PageSettings(page_port=0)) as page:
        yield page


@pytest.fixture
def page(server):
    return install_model(server, ClusterSettings())


def install_model(page, settings, vectors=None):
    pipeline = Pipeline(settings)
    pipeline.process_batch(TEXTS, np.arange(len(TEXTS)), vectors)
    model, vector_length = pipeline.learner.model, 0 if vectors is None else vectors.shape[1]
    page.label_api = LabelApi(settings, lambda: (model, vector_length))
    return page


def post_body(page, body, **headers):
    encoded_body = body if isinstance(body, bytes) else json.dumps(body)
    return fetch_url(f"{page.url}/api/label", "POST", encoded_body, **headers)


def test_returns_one_label_per_text(page):
    response = post_body(page, {"texts": ["Fire at the harbour", "Nice hat", ""]}).json()
    matched, *unmatched = response["labels"]
    assert (response["model"], matched["name"], 0 < matched["score"] <= 1) == (1, "harbour fire", True)
    assert unmatched == [{"cluster_id": None, "reason": reason} for reason in ("no_match", "no_terms")]
    assert post_body(page, {"texts": []}).json() == {"model": 1, "labels": []}
    assert len(post_body(page, {"texts": ["vote"] * MAX_TEXT_COUNT}).json()["labels"]) == MAX_TEXT_COUNT


@pytest.mark.parametrize(
    ("body", "headers", "expected_status"),
    [
        ({"texts": ["vote"]}, {"Host": "other.example"}, 403),
        ({"texts": ["vote"] * (MAX_TEXT_COUNT + 1)}, {}, 413),
        ({"texts": ["x" * MAX_BODY_BYTES]}, {}, 413),
        (b"", {"Content-Length": str(MAX_BODY_BYTES + 1)}, 413),
        (b"", {"Content-Length": "-1"}, 411),
        (b'{"texts": ["\xff"]}', {}, 400),
        (b"[" * 1000, {}, 400),
        ({"texts": "vote"}, {}, 400),
        ({"texts": ["vote"], "vectors": [[1]]}, {}, 400),
    ],
    ids=lambda value: str(value)[:30],
)
def test_rejects_invalid_request(page, body, headers, expected_status):
    response = post_body(page, body, **headers)
    assert (response.status, list(response.json())) == (expected_status, ["error"])


def test_uses_vectors_of_the_learned_length(server):
    install_model(server, ClusterSettings(vector_field="vector"), np.repeat(np.eye(2), 3, axis=0))
    response = post_body(server, {"texts": ["Harbour budget"] * 2, "vectors": [[1, 0], [0, 1]]})
    assert [label["name"] for label in response.json()["labels"]] == ["harbour fire", "budget vote"]
    for vectors in ([[1, 0, 0]], [[1, 0], [0, 1]], [[1e300, 0]]):
        assert post_body(server, {"texts": ["vote"], "vectors": vectors}).status == 400


def test_learner_and_follower_return_the_same_labels_and_learn_nothing(server):
    body = {"texts": [message["text"] for message in get_demo_messages()[500:600]]}
    with MemoryDeployment() as memory:
        instances = [memory.create_input().start_instance() for _ in range(2)]
        server.label_api = instances[0].page.label_api
        assert post_body(server, body).status == 503
        memory.produce_messages(600).wait_until_drained()
        memory.clock.sleep(5)
        responses = []
        for instance in instances * 2:
            server.label_api = instance.page.label_api
            responses.append(post_body(server, body).json())
            memory.clock.sleep(1)
    assert responses == responses[:1] * 4
    assert sum(label["cluster_id"] is not None for label in responses[0]["labels"]) > 50
