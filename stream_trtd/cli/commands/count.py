"""Predict the number of stories without clustering, or train and score a model that does.

A story counts if it has at least five messages in the window.
"""

import argparse
import json
from typing import TYPE_CHECKING

from stream_trtd.errors import SettingError, UserError
from stream_trtd.settings.count import CountSettings
from stream_trtd.settings.input import FileSettings, InputSettings, LabelledSettings
from stream_trtd.settings.loader import Settings

if TYPE_CHECKING:
    from stream_trtd.decoding.messages import Messages
    from stream_trtd.numeric.arrays import Bools, Floats, Ints

SECTIONS = (InputSettings, FileSettings, LabelledSettings, CountSettings)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)
    for name, action in {
        "predict": _predict_count,
        "train": _train_model,
        "evaluate": _evaluate_model,
    }.items():
        subparser = actions.add_parser(name, help=action.__doc__, description=action.__doc__)
        subparser.set_defaults(action=action)
        file_count, file_description = (
            (1, "a file of messages") if action is _predict_count else ("+", "labelled files")
        )
        subparser.add_argument(
            "files", metavar="FILE", nargs=file_count, help=f"{file_description}, or - for standard input"
        )
        if action is _train_model:
            subparser.add_argument(
                "--output", metavar="FILE", default="-", help="by default, standard output"
            )


def run(arguments: argparse.Namespace, settings: Settings) -> int:
    reader = _CountInputReader(settings)
    arguments.action(arguments, reader, settings[CountSettings])
    return reader.exit_status


class _CountInputReader:
    def __init__(self, settings: Settings) -> None:
        self.exit_status = 0
        self._settings = settings

    def read_messages(self, path: str, label_field: str | None = None) -> "Messages":
        from stream_trtd.cli.progress import track_progress
        from stream_trtd.decoding.messages import Messages
        from stream_trtd.files.console import print_status
        from stream_trtd.files.reader import MessageFile

        source = MessageFile(path, self._settings[InputSettings], self._settings[FileSettings], label_field)
        messages = Messages.concatenate(list(track_progress(source.read(), source)))
        print_status(f"Read {source.name} as {source.format_name}: {source.statistics.format_summary()}")
        for warning in source.field_coverage.list_warnings():
            print_status(f"Warning: {warning}")
        self.exit_status = self.exit_status or source.statistics.exit_status
        return messages

    def sample_windows(self, paths: list[str], *, held_out: bool) -> "tuple[Floats, Ints, Bools]":
        """Sample windows from `paths`; return their features, true counts and chatter flags.

        With `held_out`, the seed differs and no synthetic window is added.
        """
        import numpy as np

        from stream_trtd.count.sampling import MIN_STORY_SIZE, MIN_WINDOW_SIZE
        from stream_trtd.count.training_examples import LabelledStream, tabulate_examples

        settings, label_field = self._settings[CountSettings], self._settings[LabelledSettings].label_field
        rng = np.random.default_rng([settings.count_seed, held_out])
        streams, tables = [], []
        for path in paths:
            messages = self.read_messages(path, label_field)
            stream = LabelledStream(messages.texts, messages.stories or (), settings)
            examples = stream.sample_examples(rng) if held_out else stream.sample_training_examples(rng)
            table = tabulate_examples(examples)
            if not len(table[0]):
                raise UserError(
                    f"no window can be sampled from {path}: it needs {MIN_WINDOW_SIZE} messages, and "
                    f"{MIN_STORY_SIZE} with the same story in {label_field!r} (see --label-field)"
                )
            streams.append(stream)
            tables.append(table)
        if not held_out:
            tables += [
                tabulate_examples(stream.sample_unfiltered_examples(streams, rng)) for stream in streams
            ]
        features, counts, is_chatter = map(np.concatenate, zip(*tables, strict=True))
        return features, counts, is_chatter


def _predict_count(arguments: argparse.Namespace, reader: _CountInputReader, settings: CountSettings) -> None:
    """Treat a file as one window and print its predicted story count as JSON."""
    from stream_trtd.count.predictor import CountPredictor
    from stream_trtd.count.static_window import build_static_window
    from stream_trtd.text.tokenization.tokenizer import Tokenizer

    predictor = CountPredictor.load(settings.count_model)
    terms = Tokenizer(settings).tokenize(reader.read_messages(arguments.files[0]).texts)
    count, reason, _ = predictor.predict(*build_static_window(terms))
    print(json.dumps({"clusters": None, "reason": reason} if count is None else {"clusters": round(count)}))


def _train_model(arguments: argparse.Namespace, reader: _CountInputReader, settings: CountSettings) -> None:
    """Fit a model for the count_model setting to windows sampled from labelled files."""
    from stream_trtd.count.training import fit_model
    from stream_trtd.files.console import print_status
    from stream_trtd.files.output_files import check_outputs, open_output

    if arguments.output.lower().endswith(".gz"):
        raise SettingError("--output must not end in .gz: a count model is plain JSON")
    for path in arguments.files:
        check_outputs(path, {"--output": arguments.output})
    features, counts, is_chatter = reader.sample_windows(arguments.files, held_out=False)
    model = fit_model(features, counts, is_chatter, settings)
    with open_output(arguments.output) as output:
        output.write(model.to_json())
    print_status(f"Trained on {len(counts):,} windows, with counts from {counts.min():,} to {counts.max():,}")


def _evaluate_model(
    arguments: argparse.Namespace, reader: _CountInputReader, settings: CountSettings
) -> None:
    """Score a model on windows sampled from labelled files, and print its error metrics as JSON."""
    from stream_trtd.count.predictor import CountPredictor
    from stream_trtd.count.scoring import score_predictor

    predictor = CountPredictor.load(settings.count_model)
    features, counts, _ = reader.sample_windows(arguments.files, held_out=True)
    print(json.dumps(score_predictor(predictor, features, counts)))
