"""A fake Schema Registry with the REST routes that serializers and deserializers use."""

import base64
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from google.protobuf import descriptor_pool, json_format, message_factory, text_format, timestamp_pb2
from google.protobuf.descriptor_pb2 import FileDescriptorProto

SCHEMA_TYPES = ("avro", "protobuf", "json")
CONTEXT = SerializationContext("posts", MessageField.VALUE)

_AVRO_SCHEMA = {
    "type": "record",
    "name": "Post",
    "fields": [
        {"name": "id", "type": "string"},
        {"name": "text", "type": ["null", "string"]},
        {"name": "time", "type": ["null", "string"], "default": None},
    ],
}
_AUTHOR_PROTO = """name: "author.proto" package: "news" syntax: "proto3"
message_type { name: "Author" field { name: "full_name" number: 1 type: TYPE_STRING } }"""
_FEED_PROTO = """name: "feed.proto" package: "news" syntax: "proto3"
dependency: ["author.proto", "google/protobuf/timestamp.proto"]
message_type { name: "Other" }
message_type { name: "Feed" nested_type { name: "Post"
  field { name: "id" number: 1 type: TYPE_STRING }
  field { name: "text" number: 2 type: TYPE_STRING }
  field { name: "time" number: 3 type_name: ".google.protobuf.Timestamp" }
  field { name: "author" number: 4 type_name: ".news.Author" }
} }"""


class FakeRegistry(ThreadingHTTPServer):
    """Set `status` to return that status for every request, and `credentials` to require "user:password"."""

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _RegistryRequestHandler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.server_port}"
        self.schemas, self.request_count, self.status, self.credentials = [], 0, None, None

    def create_client(self):
        return SchemaRegistryClient({"url": self.url})

    def create_serializer(self, schema_type):
        """Return a function that serializes a dict of id, text and time with Confluent's serializer."""
        if schema_type == "protobuf":
            post_class = _build_protobuf_class()
            serialize = ProtobufSerializer(post_class, self.create_client())
            return lambda row: serialize(json_format.ParseDict(row, post_class()), CONTEXT)
        if schema_type == "avro":
            serialize = AvroSerializer(self.create_client(), json.dumps(_AVRO_SCHEMA))
        else:
            serialize = JSONSerializer('{"title": "Post", "type": "object"}', self.create_client())
        return lambda row: serialize(row, CONTEXT)

    def route_request(self, path, query, body):
        match path:
            case ["schemas", "types"]:
                return 200, ["JSON", "PROTOBUF", "AVRO"]
            case ["subjects", subject, *_] if body:
                schema = {"subject": subject} | {
                    key: body[key] for key in ("schema", "schemaType", "references") if key in body
                }
                if schema.get("schemaType") == "AVRO":
                    del schema["schemaType"]
                if schema not in self.schemas:
                    self.schemas.append(schema)
                return 200, self._get_schema(self.schemas.index(schema) + 1, {"format": ["serialized"]})
            case ["schemas", "ids", schema_id] | ["subjects", _, "versions", schema_id]:
                if 0 < int(schema_id) <= len(self.schemas):
                    return 200, self._get_schema(int(schema_id), query)
                return 404, {"error_code": 40403, "message": "Schema not found"}
        return 404, {"error_code": 404, "message": "HTTP 404 Not Found"}

    def add_schema(self, text, schema_type="AVRO", references=()):
        """Store `text`, to be returned whatever `format` is requested, and return its wire format header."""
        self.schemas.append({"text": text, "schemaType": schema_type, "references": list(references)})
        return b"\0" + len(self.schemas).to_bytes(4)

    def _get_schema(self, schema_id, query):
        schema = self.schemas[schema_id - 1] | {"id": schema_id, "version": schema_id}
        if "text" in schema:
            return schema | {"schema": schema["text"]}
        if schema.get("schemaType") == "PROTOBUF" and query.get("format") != ["serialized"]:
            return schema | {"schema": 'syntax = "proto3";'}
        return schema


class _RegistryRequestHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, url = self.server, urlsplit(self.path)
        server.request_count += 1
        body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "null")
        credentials = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic ")).decode()
        if status := server.status or (server.credentials not in (None, credentials) and 401):
            response_body = {"error_code": status, "message": "No"}
        else:
            status, response_body = server.route_request(
                list(map(unquote, url.path.split("/")[1:])), parse_qs(url.query), body
            )
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(response_body).encode())

    do_POST = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def run_registry(tls=None):
    with FakeRegistry(tls) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def _build_protobuf_class():
    pool = descriptor_pool.DescriptorPool()
    pool.AddSerializedFile(timestamp_pb2.DESCRIPTOR.serialized_pb)
    for text in (_AUTHOR_PROTO, _FEED_PROTO):
        pool.Add(text_format.Parse(text, FileDescriptorProto()))
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("news.Feed.Post"))
