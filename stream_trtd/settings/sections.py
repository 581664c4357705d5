"""All settings sections. Commands share one file and environment, so each must recognize every name."""

from stream_trtd.settings import clustering, connection, count, daemon, input, monitoring, notify
from stream_trtd.settings.base import Section

ALL_SECTIONS: tuple[type[Section], ...] = (
    input.InputSettings,
    input.RegistrySettings,
    input.FileSettings,
    input.LabelledSettings,
    clustering.ClusterSettings,
    clustering.BatchSettings,
    clustering.TrtdSettings,
    count.CountSettings,
    daemon.TopicSettings,
    daemon.DaemonSettings,
    connection.ConnectionSettings,
    monitoring.MonitoringSettings,
    notify.NotifySettings,
)
