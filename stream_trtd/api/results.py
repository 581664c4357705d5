"""Result types of the Python API. A list of labels, clusters or events converts directly to a data frame."""

import html
import re
from dataclasses import dataclass, field
from itertools import repeat
from os import PathLike, fspath
from pathlib import Path
from typing import NamedTuple

from stream_trtd.clustering.results import Assignments
from stream_trtd.files.os_errors import attribute_errors_to
from stream_trtd.pipeline.output_records import build_label_columns


class Label(NamedTuple):
    cluster_id: int | None
    name: str | None
    score: float | None
    reason: str | None
    """The reason code when `cluster_id` is None."""
    model: int


@dataclass(frozen=True)
class Report:
    """A self-contained HTML report. It contains message text."""

    html: str = field(repr=False)

    def save(self, path: str | PathLike[str]) -> None:
        with attribute_errors_to(fspath(path)):
            Path(path).write_bytes(self.html.encode(errors="replace"))

    def _repr_html_(self) -> str:
        """Render in a sandboxed iframe, which isolates the report's styles and scripts from the notebook."""
        style = "width: 100%; height: 50rem; border: 0"
        # Without a <base> element, a story link would load the notebook's URL in the iframe.
        page = re.sub("(?i)<html[^>]*>", r'\g<0><base href="about:srcdoc">', self.html, count=1)
        page = html.escape(page.encode(errors="replace").decode())
        return f'<iframe title="Report" sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'


def build_api_labels(assignments: Assignments) -> list[Label]:
    rows = zip(*build_label_columns(assignments), repeat(assignments.model), strict=False)
    return list(map(tuple.__new__, repeat(Label), rows))  # `Label(*row)` would run Python code for each row.
