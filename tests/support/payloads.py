"""Encoders of test rows for each payload format and file format."""

import csv
import gzip
import html
import io
import json
import re
from datetime import UTC, datetime, timedelta

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def build_twitter_v1_payload(row):
    created_at = datetime.fromisoformat(row["time"]).strftime("%a %b %d %H:%M:%S +0000 %Y")
    status = {"text": row["text"][:20], "extended_tweet": {"full_text": row["text"]}, "id_str": "1"}
    return {"created_at": created_at, "id_str": row["id"], "text": "RT @one: ...", "retweeted_status": status}


def build_twitter_v2_payload(row):
    references = [{"type": "retweeted", "id": "original"}]
    return {
        "data": {
            "id": row["id"],
            "created_at": row["time"],
            "text": "RT ...",
            "referenced_tweets": references,
        },
        "includes": {"tweets": [{"id": "other", "text": "quoted"}, {"id": "original", "text": row["text"]}]},
    }


def build_bluesky_payload(row):
    record = {"$type": "app.bsky.feed.post", "text": row["text"]}
    return {
        "did": "did:plc:one",
        "time_us": (datetime.fromisoformat(row["time"]) - _EPOCH) // timedelta(microseconds=1),
        "kind": "commit",
        "commit": {"operation": "create", "collection": record["$type"], "rkey": row["id"], "record": record},
    }


def build_mastodon_payload(row):
    html_text = re.sub(r"(?<!&)#(\w+)", r'<a href="/tags/\1">#<span>\1</span></a>', html.escape(row["text"]))
    html_text = re.sub(r"https://[^\s<]+", r'<a href="\g<0>">\g<0></a>', html_text)
    return {"uri": row["id"], "created_at": row["time"], "content": f"<p>{html_text}</p>", "reblog": None}


PAYLOAD_BUILDERS = {
    "twitter-v1": build_twitter_v1_payload,
    "twitter-v2": build_twitter_v2_payload,
    "bluesky": build_bluesky_payload,
    "mastodon": build_mastodon_payload,
}


def encode_json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def encode_json_array(records):
    return json.dumps(records, indent=2, ensure_ascii=False).encode()


def encode_csv(records, **dialect):
    text = io.StringIO()
    writer = csv.DictWriter(text, list(records[0]), **dialect)
    writer.writeheader()
    writer.writerows(records)
    return text.getvalue().encode()


def encode_plain_lines(records):
    return "".join(" ".join(record["text"].split()) + "\n" for record in records).encode()


FILE_ENCODERS = {
    "stream.jsonl": encode_json_lines,
    "stream.jsonl.gz": lambda records: gzip.compress(encode_json_lines(records), compresslevel=1),
    "stream.json": encode_json_array,
    "stream.csv": encode_csv,
    "stream.tsv": lambda records: encode_csv(records, delimiter="\t"),
}
