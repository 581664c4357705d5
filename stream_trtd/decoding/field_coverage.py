"""Detection of configured fields that no message fills, which usually means a wrong field name."""

from stream_trtd.decoding.messages import Messages
from stream_trtd.settings.input import WHOLE_INPUT, InputSettings


class FieldCoverage:
    """Tracks the text and each `copy_fields` path until a message has a value for it."""

    def __init__(self, settings: InputSettings) -> None:
        self.message_count = 0
        self._settings = settings
        self._has_text = False
        self._unfilled_paths = [] if WHOLE_INPUT in settings.copy_fields else list(settings.copy_fields)

    def add_messages(self, messages: Messages) -> None:
        self.message_count += len(messages)
        self._has_text = self._has_text or any(map(str.strip, messages.texts))
        self._unfilled_paths = [
            path for path in self._unfilled_paths if all(copy[path] is None for copy in messages.copies or ())
        ]

    def list_warnings(self) -> list[str]:
        """Describe each field that none of the messages so far has filled."""
        warnings = [
            f"no message has a value at {path!r}, so its copies are null (see --copy-fields)"
            for path in self._unfilled_paths
        ]
        if not self._has_text and self._settings.format == "json":
            warnings.append(f"every text in {self._settings.text_field!r} is empty (see --text-field)")
        elif not self._has_text:
            warnings.append("every text is empty (see --format)")
        return warnings if self.message_count else []
