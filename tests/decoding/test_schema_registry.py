import io
import json
import ssl
import sys
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

pytest.importorskip("confluent_kafka.schema_registry.avro", reason="pip install -e '.[dev]'")

import fastavro
from confluent_kafka.schema_registry import Schema, SchemaReference
from confluent_kafka.schema_registry.avro import AvroSerializer

from stream_trtd.decoding.decoder import Decoder
from stream_trtd.decoding.format_guard import FormatGuard
from stream_trtd.decoding.outcomes import RegistryUnavailableError
from stream_trtd.decoding.schema_registry import deserializer
from stream_trtd.errors import SettingError
from stream_trtd.settings.input import InputSettings, RegistrySettings
from tests.support.broker.certificates import TlsIdentity
from tests.support.registry import CONTEXT, SCHEMA_TYPES, run_registry

ROW = {"id": "1", "text": "café fire", "time": "2024-01-01T00:00:00Z"}


@pytest.fixture
def registry():
    with run_registry() as server:
        yield server


@pytest.fixture
def clock(monkeypatch):
    """The deserializer's clock. It advances only when a test sets `time`."""
    clock = SimpleNamespace(time=0)
    monkeypatch.setattr(deserializer, "monotonic", lambda: clock.time)
    return clock


def decode_with_retries(decoder, values, clock, **options):
    while True:
        try:
            return decoder.decode(values, **options)
        except RegistryUnavailableError:
            clock.time += 1
            assert clock.time < 1000


def encode_avro(registry, fields):
    """Encode a record from `fields`, which maps each name to its Avro type and its underlying value."""
    schema = {
        "type": "record",
        "name": "Post",
        "fields": [{"name": name, "type": field_type} for name, (field_type, _) in fields.items()],
    }
    body = io.BytesIO()
    plain_schema = json.loads(json.dumps(schema).replace("logicalType", "doc"))
    fastavro.schemaless_writer(body, plain_schema, {name: value for name, (_, value) in fields.items()})
    return registry.add_schema(json.dumps(schema)) + body.getvalue()


def encode_protobuf_field(number, content):
    return bytes([number << 3 | 2, len(content)]) + content


def make_registry_settings(**options):
    return RegistrySettings(**{f"schema_registry_{name}": str(value) for name, value in options.items()})


def make_decoder(url, settings=None, **options):
    return Decoder(settings or InputSettings(), registry=make_registry_settings(url=url, **options))


@pytest.mark.parametrize("kind", SCHEMA_TYPES)
def test_decodes_confluent_records_in_mixed_batch(registry, clock, kind):
    serialize, record_decoder = registry.create_serializer(kind), make_decoder(registry.url)
    valid_record, unknown_schema_record = serialize(ROW), b"\0\0\0\0\x63body"
    values = [
        valid_record,
        valid_record[:-3],
        unknown_schema_record,
        None,
        serialize({"id": "2", "text": ""}),
        b'{"id": 3, "text": "plain"}',
    ]
    decoded = decode_with_retries(record_decoder, values, clock, timestamps=[5] * 6)
    assert (decoded.messages.ids, decoded.messages.texts) == (["1", "2", "3"], ["café fire", "", "plain"])
    assert decoded.messages.times.tolist() == [1704067200000, 5, 5]
    assert [failure.reason for failure in decoded.failures] == [
        "invalid_json" if kind == "json" else "schema_mismatch",
        "no_schema",
    ]
    registry.status = 500
    assert len(record_decoder.decode([valid_record] * 3).messages) == 3


@pytest.mark.parametrize("kind", SCHEMA_TYPES)
@pytest.mark.parametrize("format", ["json", "text"])
def test_failure_names_missing_schema_registry_url(registry, kind, format):
    [failure] = Decoder(InputSettings(format=format)).decode([registry.create_serializer(kind)(ROW)]).failures
    assert "set schema_registry_url" in failure.cause


def test_decodes_field_of_imported_protobuf_message(registry):
    value = registry.create_serializer("protobuf")(ROW | {"author": {"full_name": "Port"}})
    assert make_decoder(registry.url, InputSettings(text_field="author.full_name")).decode(
        [value]
    ).messages.texts == ["Port"]


def test_decodes_avro_references_logical_types_and_vectors(registry):
    body = {
        "type": "record",
        "name": "Body",
        "namespace": "news",
        "fields": [{"name": "text", "type": "string"}],
    }
    version = registry.create_client().register_schema("body", Schema(json.dumps(body), "AVRO"))
    types = {
        "body": "news.Body",
        "time": {"type": "long", "logicalType": "timestamp-micros"},
        "v": {"type": "array", "items": "float"},
    }
    post = {
        "type": "record",
        "name": "Post",
        "fields": [{"name": name, "type": field_type} for name, field_type in types.items()],
    }
    serialize = AvroSerializer(
        registry.create_client(),
        Schema(json.dumps(post), "AVRO", [SchemaReference("news.Body", "body", version)]),
    )
    value = serialize(
        {"body": {"text": "fire"}, "time": datetime(2024, 1, 1, tzinfo=UTC), "v": [1, 0.5]}, CONTEXT
    )
    messages = (
        make_decoder(registry.url, InputSettings(text_field="body.text", vector_field="v"))
        .decode([value])
        .messages
    )
    assert (messages.texts, messages.times.tolist(), messages.vectors.tolist()) == (
        ["fire"],
        [1704067200000],
        [[1, 0.5]],
    )


def test_decodes_avro_string_as_text(registry):
    value = AvroSerializer(registry.create_client(), '"string"')("harbour fire", CONTEXT)
    assert make_decoder(registry.url, InputSettings(format="text")).decode([value]).messages.texts == [
        "harbour fire"
    ]


def test_wrong_text_field_error_lists_schema_fields(registry):
    settings, values = InputSettings(text_field="body"), [registry.create_serializer("avro")(ROW)]
    guard = FormatGuard(settings)
    guard.check_batch(values, make_decoder(registry.url, settings).decode(values))
    assert "'id', 'text', 'time'" in str(guard.build_error())


@pytest.mark.parametrize("status", [200, 401, 404, 429, 503])
def test_registry_http_error_is_retriable(registry, status):
    values, record_decoder = [registry.create_serializer("avro")(ROW)], make_decoder(registry.url)
    registry.status = status
    with pytest.raises(RegistryUnavailableError):
        record_decoder.decode(values)
    registry.status = None
    assert record_decoder.decode(values).messages.texts == [ROW["text"]]


def test_unreachable_registry_fails_over_to_second_url(registry):
    value = registry.create_serializer("avro")(ROW)
    with run_registry() as stopped_registry:
        pass
    with pytest.raises(RegistryUnavailableError, match="refused"):
        make_decoder(stopped_registry.url).decode([value])
    assert make_decoder(f"{stopped_registry.url},{registry.url}").decode([value]).rows


def test_caches_failed_schema_lookup(registry, clock):
    decoded = decode_with_retries(make_decoder(registry.url), [b"\0\0\0\0\x63body"] * 50, clock)
    assert len(decoded.failures) == 50
    assert registry.request_count < 50


@pytest.mark.parametrize("kind", SCHEMA_TYPES)
def test_holds_records_until_lagging_replica_has_their_schema(registry, clock, kind):
    values, decoder = [registry.create_serializer(kind)(ROW)] * 3, make_decoder(registry.url)
    schemas, registry.schemas = registry.schemas, []
    for clock.time in (0, 15):
        with pytest.raises(RegistryUnavailableError, match="not in the registry"):
            decoder.decode(values)
    registry.schemas = schemas
    assert decoder.decode(values).messages.texts == [ROW["text"]] * 3


def test_many_unknown_schema_ids_hold_input_for_bounded_time(registry, clock):
    decoder, values = make_decoder(registry.url), [b"\0\0\0\1" + bytes([index]) for index in range(10)]
    decoded = decode_with_retries(decoder, values, clock)
    assert ([failure.reason for failure in decoded.failures], clock.time) == (["no_schema"] * 10, 60)
    clock.time += 600
    assert len(decoder.decode(values).failures) == 10
    with pytest.raises(RegistryUnavailableError):
        decoder.decode([b"\0\0\0\2\0"])


def test_invalid_avro_logical_value_fails_only_if_it_is_read(registry):
    timestamp_type = {"type": "long", "logicalType": "timestamp-millis"}
    fields = {
        "text": ("string", "fire"),
        "time": (timestamp_type, 86_400_000),
        "expires": (["null", timestamp_type], 2**63 - 1),
        "day": ({"type": "int", "logicalType": "date"}, 2**31 - 1),
        "trace": ({"type": "string", "logicalType": "uuid"}, ""),
        "price": ({"type": "bytes", "logicalType": "decimal", "precision": 4, "scale": 2}, b"\x07\xc6"),
    }
    values = [encode_avro(registry, fields)]
    messages = (
        make_decoder(registry.url, InputSettings(copy_fields=("trace", "price"))).decode(values).messages
    )
    assert (messages.times.tolist(), messages.copies) == ([86_400_000], [{"trace": "", "price": "19.90"}])
    [failure] = make_decoder(registry.url, InputSettings(time_field="expires")).decode(values).failures
    assert failure.reason == "invalid_time"


@pytest.mark.parametrize("kind", ["avro", "protobuf"])
def test_bytes_text_is_decoded_as_utf8(registry, kind):
    contents = ["café fire".encode(), b"", b"\xff"]
    if kind == "avro":
        values = [encode_avro(registry, {"body": ("bytes", content)}) for content in contents]
    else:
        header = registry.add_schema('syntax = "proto3"; message Post { bytes body = 1; }', "PROTOBUF")
        values = [header + b"\0" + encode_protobuf_field(1, content) for content in contents]
    decoded = make_decoder(registry.url, InputSettings(text_field="body")).decode(values)
    assert decoded.messages.texts == ["café fire", ""]
    assert [failure.reason for failure in decoded.failures] == ["invalid_utf8"]


def test_compiles_proto_text_and_ignores_foreign_any(registry):
    registry.add_schema(
        """syntax = "proto3"; import "google/protobuf/any.proto";
        message Body { string text = 1; google.protobuf.Any extra = 2; }""",
        "PROTOBUF",
    )
    header = registry.add_schema(
        """syntax = "proto3";  // import "absent.proto";
        import "news/body.proto"; import "google/protobuf/any.proto"; import "confluent/meta.proto";
        message Post {
          Body body = 1 [(confluent.field_meta).doc = "the body"];
          repeated google.protobuf.Any details = 2;
        }""",
        "PROTOBUF",
        [{"name": "news/body.proto", "subject": "body", "version": 1}],
    )
    foreign_any = encode_protobuf_field(2, encode_protobuf_field(1, b"type.googleapis.com/other.Type"))
    body = encode_protobuf_field(1, encode_protobuf_field(1, b"fire") + foreign_any)
    decoder = make_decoder(registry.url, InputSettings(text_field="body.text"))
    assert decoder.decode([header + b"\0" + body + foreign_any]).messages.texts == ["fire"]


def test_invalid_proto_text_fails_with_compiler_error(registry):
    header = registry.add_schema('syntax = "proto3"; message Post { Absent text = 1; }', "PROTOBUF")
    [failure] = make_decoder(registry.url).decode([header + b"\0"]).failures
    assert (failure.reason, '"Absent" is not defined' in failure.cause) == ("no_schema", True)


def test_supports_basic_auth_and_mutual_tls(tmp_path):
    authority = TlsIdentity.create_authority(tmp_path, "authority")
    server, client = authority.issue_certificate("server"), authority.issue_certificate("client")
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=authority.certificate)
    tls.load_cert_chain(server.certificate, server.key)
    tls.verify_mode = ssl.CERT_REQUIRED
    valid_options = {
        "username": "me",
        "password": "s3:cret",
        "ca_file": authority.certificate,
        "cert_file": client.certificate,
    }
    valid_options |= {"key_file": client.write_encrypted_key("open"), "key_password": "open"}
    with run_registry(tls) as registry:
        registry.credentials = "me:s3:cret"
        make_decoder(registry.url, **valid_options).check_registry()
        untrusted_certificate = TlsIdentity.create_authority(tmp_path, "stranger").certificate
        for invalid_options, cause in (
            ({"password": "s3:cret2"}, "HTTP 401"),
            ({"ca_file": untrusted_certificate}, "CERTIFICATE"),
        ):
            with pytest.raises(RegistryUnavailableError, match=cause) as exc_info:
                make_decoder(registry.url, **valid_options | invalid_options).check_registry()
            assert "s3:cret" not in str(exc_info.value)
        with pytest.raises(SettingError, match="key_password"):
            make_decoder(registry.url, **valid_options | {"key_password": ""})


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"url": "https://me:s3cret@registry"}, "must be like https://host:8081"),
        ({"url": "https://registry", "username": "me"}, "needs schema_registry_password"),
        ({"username": "me", "password": "s3cret"}, "needs schema_registry_url"),
        ({"url": "http://registry", "ca_file": "a.pem"}, "not https"),
    ],
)
def test_rejects_invalid_registry_settings(options, cause):
    with pytest.raises(SettingError, match=cause) as exc_info:
        make_registry_settings(**options)
    assert "s3cret" not in str(exc_info.value)


def test_error_names_missing_registry_extra(registry, monkeypatch):
    monkeypatch.setitem(sys.modules, "stream_trtd.decoding.schema_registry.client", None)
    with pytest.raises(SettingError, match=r"stream-trtd\[registry\]"):
        make_decoder(registry.url)
