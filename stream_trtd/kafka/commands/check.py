"""Preflight checks for the daemon. They commit no offset and modify no topic."""

from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from typing import Literal, NamedTuple

import msgspec

from stream_trtd.decoding.outcomes import RegistryUnavailableError
from stream_trtd.errors import UserError
from stream_trtd.files.read_statistics import format_count
from stream_trtd.kafka.client_ids import ClientIds
from stream_trtd.kafka.clients.factory import AclAdmin, ClientFactory
from stream_trtd.kafka.clients.interface import ClientError, RefusedError
from stream_trtd.kafka.commands.input_sample import SampleCounts, decode_input_sample
from stream_trtd.kafka.protocol.model_updates import SUMMARY_KEY, parse_summary
from stream_trtd.kafka.store.checkpoints import require_own_group
from stream_trtd.kafka.store.chunked_table import read_latest_values
from stream_trtd.kafka.store.id_allocation import read_id_allocation
from stream_trtd.kafka.store.state import StoredState
from stream_trtd.kafka.topics.provisioning import describe_dropped_configs, drop_rejected_configs
from stream_trtd.kafka.topics.specs import TopicNames, TopicSpec, build_topic_specs
from stream_trtd.serialization.chunking import CHUNK_BYTES, FORMAT_VERSION
from stream_trtd.settings.clustering import ClusterSettings
from stream_trtd.settings.daemon import TopicSettings
from stream_trtd.settings.input import InputSettings
from stream_trtd.settings.loader import Settings

Verdict = Literal["ok", "note", "FAIL"]
CheckOutcome = tuple[Verdict, str]


class CheckResult(NamedTuple):
    verdict: Verdict
    subject: str
    detail: str


def check_deployment(
    client_factory: ClientFactory, topic_names: TopicNames, settings: Settings, fingerprint: str
) -> Iterator[CheckResult]:
    try:
        admin = client_factory.create_admin()
    except ClientError as error:
        raise UserError(str(error)) from None
    with closing(admin):
        yield from _DeploymentChecks(client_factory, admin, topic_names, settings, fingerprint).run_checks()


class _DeploymentChecks:
    def __init__(
        self,
        client_factory: ClientFactory,
        admin: AclAdmin,
        topic_names: TopicNames,
        settings: Settings,
        fingerprint: str,
    ) -> None:
        self._client_factory = client_factory
        self._admin = admin
        self._topic_names = topic_names
        self._settings, self._fingerprint = settings, fingerprint
        self._replication_factor = settings[TopicSettings].replication_factor
        self._input_partition_count = 1

    def run_checks(self) -> Iterator[CheckResult]:
        topic_names = self._topic_names
        for name in topic_names.inputs:
            yield (topic_result := _run_check(f"topic {name}", self._check_input_topic, name))
            if topic_result.verdict == "ok":
                yield _run_check(f"records of {name}", self._check_input_records, name)
        for spec in build_topic_specs(topic_names, self._input_partition_count):
            yield _run_check(f"topic {spec.name}", self._check_output_topic, spec)
        for group in (topic_names.group, topic_names.learner_group):
            yield _run_check(f"group {group}", self._check_group, group)
        yield _run_check("transactions", self._check_transactions)
        yield _run_check("owner of the output", self._check_output_owner)
        yield _run_check("stored state", self._check_stored_state)

    def _check_input_topic(self, name: str) -> CheckOutcome:
        topic = self._admin.describe_topic(name)
        if topic is None:
            return "FAIL", "does not exist, and `run` would wait for it"
        self._input_partition_count = max(self._input_partition_count, topic.partition_count)
        _require_acls({"READ"}, self._admin.get_topic_permissions(name))
        record_count = sum(
            offsets.high_watermark - offsets.log_start
            for offsets in self._admin.get_partition_offsets(name).values()
        )
        return "ok", f"partitions: {topic.partition_count}, records: about {record_count:,}"

    def _check_input_records(self, name: str) -> CheckOutcome:
        bounds = self._admin.get_partition_offsets(name)
        try:
            counts = decode_input_sample(self._client_factory, self._settings, bounds)
        except RegistryUnavailableError as error:
            return "note", f"not decoded: {error}"
        format_name = self._settings[InputSettings].format
        if counts == SampleCounts():
            return "note", f"none yet, so the format {format_name} is not verified"
        return "ok" if counts.messages and not counts.failures else "note", (
            f"a sample has {format_count(counts.messages, 'message')}, "
            f"{format_count(counts.skips, 'skipped record')} and "
            f"{format_count(counts.failures, 'dead letter')} as {format_name}"
        )

    def _check_output_topic(self, spec: TopicSpec) -> CheckOutcome:
        topic = self._admin.describe_topic(spec.name)
        if topic is None:
            try:
                accepted_spec = drop_rejected_configs(self._admin, spec, self._replication_factor)
            except RefusedError as rejection:
                if spec.effect_if_missing:
                    create_command = spec.format_create_command(self._replication_factor)
                    return (
                        "note",
                        f"{rejection}. `run` continues without this topic, but {spec.effect_if_missing}. "
                        f"Create it with: {create_command}",
                    )
                return (
                    "FAIL",
                    f"{rejection}. Create the topic with: "
                    f"{spec.format_create_command(self._replication_factor)}",
                )
            if effects := describe_dropped_configs(spec, accepted_spec):
                return "note", "`run` will create it, but the broker rejects some configs: " + "; ".join(
                    effects
                )
            return "note", "`run` will create it; its other ACLs can be checked only once it exists"
        read_acls = {"READ"} if spec.is_internal or spec.name == self._topic_names.clusters else set()
        granted_acls = self._admin.get_topic_permissions(spec.name)
        _require_acls({"WRITE", "DESCRIBE_CONFIGS"} | read_acls, granted_acls)
        configuration = self._admin.get_topic_config(spec.name)
        if config_errors := spec.find_config_errors(topic, configuration):
            return "FAIL", "; ".join(config_errors)
        if config_warnings := spec.find_retention_warnings(configuration):
            return "note", "retention is longer than recommended: " + "; ".join(config_warnings)
        if granted_acls and "READ" not in granted_acls:
            return "note", "grant Read, which `run` needs to recover from a lost transaction marker"
        return "ok", "its configuration and ACLs are as required"

    def _check_group(self, group: str) -> CheckOutcome:
        _require_acls({"READ"}, self._admin.get_group_permissions(group))
        if group == self._topic_names.group:
            require_own_group(
                self._admin,
                self._topic_names,
                ClientIds.generate_ids(self._client_factory.clock.time(), self._topic_names.output),
            )
        return "ok", f"members now: {len(self._admin.list_group_members(group))}"

    def _check_transactions(self) -> CheckOutcome:
        # Initializing one of the daemon's transactional ids would fence a running instance.
        probe_id = f"{self._topic_names.output}.check"
        try:
            self._client_factory.create_transactional_producer(probe_id, CHUNK_BYTES, compress=False).close()
        except ClientError as error:
            return (
                "FAIL",
                f"{error}. Is transaction.state.log.replication.factor above the number of brokers?",
            )
        return "ok", f"authorized for the transactional id {probe_id}"

    def _check_output_owner(self) -> CheckOutcome:
        exists = self._admin.describe_topic(self._topic_names.ids)
        id_allocation = exists and read_id_allocation(
            self._client_factory, self._admin, self._topic_names, wait=False
        )
        return "ok", "this group" if id_allocation else "none yet"

    def _check_stored_state(self) -> CheckOutcome:
        """Report whether `run` would join, start empty, migrate, rebuild or resume the stored state."""
        client_factory, admin, topic_names = self._client_factory, self._admin, self._topic_names
        # A running learner modifies the state during the read, and a new instance would not read it either.
        if admin.list_group_members(topic_names.learner_group) and admin.describe_topic(topic_names.model):
            with suppress(KeyError, msgspec.DecodeError, UnicodeError):
                record = read_latest_values(client_factory, admin, topic_names.model, wait=False)[SUMMARY_KEY]
                summary = parse_summary(record, self._fingerprint)
                return "ok", f"`run` would join the running instances, at model {summary.model}"
        state = StoredState(
            client_factory, admin, topic_names, self._settings[ClusterSettings], self._fingerprint, wait=False
        )
        if state.stored_format is None:
            return "ok", "`run` would start with an empty window"
        cluster_count = len(state.learner.list_clusters(with_examples=False))
        retained_description = (
            f"{state.learner.model.stats.messages:,} messages and the ids of {cluster_count:,} clusters"
        )
        if state.stored_format < FORMAT_VERSION:
            return (
                "note",
                f"`run` would migrate it from format {state.stored_format} to {FORMAT_VERSION}, "
                f"and keep {retained_description}",
            )
        if state.is_rebuilt:
            return (
                "note",
                "`run` would rebuild it for the changed term or vector settings, "
                f"and keep {retained_description}",
            )
        return "ok", f"`run` would resume with {retained_description}"


def _run_check(subject: str, check: Callable[..., CheckOutcome], *arguments: object) -> CheckResult:
    try:
        verdict, detail = check(*arguments)
    except (UserError, ClientError) as error:
        verdict, detail = "FAIL", " ".join(str(error).split())
    return CheckResult(verdict, subject, detail)


def _require_acls(required_acls: set[str], granted_acls: set[str]) -> None:
    # Some Kafka-compatible brokers report no authorized operations at all.
    if granted_acls and (missing_acls := required_acls - granted_acls):
        names = (name.title().replace("_", "") for name in sorted(missing_acls))
        raise RefusedError(f"this user lacks the ACL for {', '.join(names)}")
