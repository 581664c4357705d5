"""Input and output arguments shared by the commands that read a file."""

import argparse
from collections.abc import Sequence
from typing import TYPE_CHECKING, BinaryIO

if TYPE_CHECKING:
    from stream_trtd.files.writers import CsvWriter, JsonLinesWriter


def add_input_arguments(parser: argparse.ArgumentParser) -> None:
    help_text = (
        "JSON Lines, a JSON array, CSV, TSV, Parquet or plain lines, compressed or not; - is standard input"
    )
    parser.add_argument("file", metavar="FILE", help=help_text)


def add_output_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--output", metavar="F", default="-", help="file for the labels (default: standard output)"
    )
    parser.add_argument(
        "--output-format", choices=("jsonl", "csv"), help="default: csv if F ends in .csv, else jsonl"
    )


def create_label_writer(
    arguments: argparse.Namespace, file: BinaryIO, copy_fields: Sequence[str]
) -> "CsvWriter | JsonLinesWriter":
    from stream_trtd.files.writers import CsvWriter, JsonLinesWriter

    format_from_suffix = "csv" if arguments.output.lower().endswith((".csv", ".csv.gz")) else "jsonl"
    return (
        CsvWriter(file, copy_fields)
        if (arguments.output_format or format_from_suffix) == "csv"
        else JsonLinesWriter(file)
    )
