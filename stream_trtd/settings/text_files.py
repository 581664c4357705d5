"""Reading of the text files that settings name."""

from pathlib import Path

from stream_trtd.errors import SettingError


def read_text_file(path: str, setting_name: str) -> str:
    """Return the UTF-8 content of `path`, without a BOM. Errors name `setting_name`, never the content."""
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise SettingError(f"{setting_name}: cannot read {path}: {error.strerror}") from None
    except ValueError:
        raise SettingError(f"{setting_name}: {path} is not UTF-8 text") from None
