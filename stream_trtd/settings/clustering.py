"""Settings of the clusterer."""

from dataclasses import dataclass

from stream_trtd.errors import SettingError
from stream_trtd.settings.base import Section, define_setting


@dataclass(frozen=True)
class TermSettings(Section):
    """Terms"""

    stop_words: tuple[str, ...] = define_setting((), "words or phrases to ignore, besides the built-in ones")
    keep_words: tuple[str, ...] = define_setting((), "words that are never filtered out")


@dataclass(frozen=True)
class CountModelSettings(TermSettings):
    """Count model"""

    count_model: str | None = define_setting(
        None, "count model file from `count train`; by default the bundled model"
    )


@dataclass(frozen=True)
class VectorSettings(Section):
    """Vectors"""

    vector_field: str | None = define_setting(
        None, "dotted path, or column, of a vector that each record carries, used instead of `embedding`"
    )


@dataclass(frozen=True)
class ClusterSettings(VectorSettings, CountModelSettings):
    """Clustering"""

    embedding: str = define_setting(
        "builtin",
        "source of vectors: `builtin`, `none`, a model's directory, or a Hugging Face `NAME[@REVISION]`",
    )
    breadth: float = define_setting(
        1.0, "above 1 gives fewer, broader clusters; below 1, narrower", low=0.25, high=4
    )
    window_seconds: float = define_setting(1800.0, "event time that the window spans", low=1)
    window_max_seconds: float = define_setting(
        30 * 86_400.0, "maximum age of a message in the window, even below `window_min_messages`", low=1
    )
    window_min_messages: int = define_setting(3600, "minimum messages kept beyond `window_seconds`", low=50)
    window_max_messages: int = define_setting(
        100_000, "maximum messages in the window", low=50, high=100_000_000
    )

    def validate_fields(self) -> None:
        if self.window_min_messages > self.window_max_messages:
            raise SettingError("window_min_messages must not be above window_max_messages")


@dataclass(frozen=True)
class BatchSettings(Section):
    """Batches"""

    batch_size: int = define_setting(500, "message count at which a batch closes", low=1)
    max_batch_size: int = define_setting(20_000, "maximum batch size under load", low=1)


@dataclass(frozen=True)
class TrtdSettings(TermSettings):
    """TRTD"""

    gamma: int = define_setting(5, "minimum co-occurrence count that links two terms", low=1)
    delta: float = define_setting(
        0.1, "minimum frequency of an affiliate, relative to its seed", low=0, high=1
    )
    theta: float = define_setting(
        0.5, "minimum fraction of an affiliate's messages that contain its seed", low=0, high=1
    )
