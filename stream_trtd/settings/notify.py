"""Settings of the `notify` command."""

import re
from dataclasses import dataclass

from stream_trtd.errors import SettingError
from stream_trtd.settings.base import Section, define_setting
from stream_trtd.settings.monitoring import DEFAULT_PAGE_PORT


@dataclass(frozen=True)
class NotifySettings(Section):
    """Notifications"""

    webhook_url_file: str | None = define_setting(None, "file that contains the webhook's URL (required)")
    match: tuple[str, ...] = define_setting(
        (), "post only stories whose title, name and terms contain all the words of one of these phrases"
    )
    min_size: int = define_setting(0, "post only stories that have this many messages when announced", low=0)
    page_url: str = define_setting(
        f"http://localhost:{DEFAULT_PAGE_PORT}/", "address of the live page, as its readers reach it"
    )
    notifier_name: str | None = define_setting(
        None, "name under which progress is stored; by default a hash of the URL and the filters"
    )

    def validate_fields(self) -> None:
        if not re.fullmatch(r"https?://[^\s#]+", self.page_url):
            raise SettingError(f"page_url must be an HTTP(S) URL without a fragment, not {self.page_url!r}")
        if self.notifier_name is not None and not re.fullmatch(r"[A-Za-z0-9._-]{1,64}", self.notifier_name):
            raise SettingError(
                f"notifier_name must be 1 to 64 letters, digits, '.', '_' or '-', not {self.notifier_name!r}"
            )
        for phrase in self.match:
            if not re.search(r"\w", phrase):
                raise SettingError(f"match must have a word in each phrase, not {phrase!r}")
