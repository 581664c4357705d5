"""A sentence encoder that runs an ONNX model."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from stream_trtd.errors import UserError
from stream_trtd.numeric.arrays import Floats
from stream_trtd.text.embedding.encoder_head import EncoderHead
from stream_trtd.text.embedding.quantization import Vectors, quantize_vectors
from stream_trtd.text.embedding.subword_tokenizer import SubwordTokenizer

_TOKENS_PER_INFERENCE = 1024
_POOLED_OUTPUT = "sentence_embedding"


def _create_session(model_path: Path) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Read at import; prevents uploads and the device id file.
    try:
        import onnxruntime
    except ImportError:
        raise UserError("a sentence encoder needs onnxruntime: install stream-trtd[encoder]") from None
    onnxruntime.disable_telemetry_events()  # For Windows, and for a caller that imported it earlier.
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # Log only fatal errors: the others are raised as exceptions.
    # A thread pool would busy-wait between runs, and be pinned to cores outside the container's quota.
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model_path, options, providers=["CPUExecutionProvider"])


class SentenceEncoder:
    def __init__(self, directory: Path, tokenizer_path: Path, model_path: Path) -> None:
        self._session, self._tokenizer = _create_session(model_path), SubwordTokenizer(tokenizer_path)
        self._input_names = [node.name for node in self._session.get_inputs()]
        output_names = [node.name for node in self._session.get_outputs()]
        self._output_name = _POOLED_OUTPUT if _POOLED_OUTPUT in output_names else output_names[0]
        self._head = EncoderHead(directory, self._tokenizer, is_in_graph=_POOLED_OUTPUT in output_names)
        self.dimensions = quantize_vectors(self._run_inference(self._encode_texts(["a"]))).shape[1]

    def embed_texts(self, texts: Sequence[str]) -> Vectors:
        """Embed `texts`, encoding duplicates once and batching by token count to avoid padding."""
        text_indices = {text: index for index, text in enumerate(dict.fromkeys(texts))}
        token_ids, indices_by_length = self._encode_texts(list(text_indices)), defaultdict(list)
        for index, ids in enumerate(token_ids):
            indices_by_length[len(ids)].append(index)
        indices_by_length.pop(0, None)
        vectors = np.zeros((len(text_indices), self.dimensions), np.int8)
        for length, indices in indices_by_length.items():
            for start in range(0, len(indices), batch_size := _TOKENS_PER_INFERENCE // length):
                batch_indices = indices[start : start + batch_size]
                vectors[batch_indices] = quantize_vectors(
                    self._run_inference([token_ids[index] for index in batch_indices])
                )
        return vectors[np.fromiter(map(text_indices.__getitem__, texts), np.int64, len(texts))]

    def _encode_texts(self, texts: list[str]) -> list[list[int]]:
        prompt = self._head.prompt
        return self._tokenizer.encode_texts([prompt + text for text in texts], add_special_tokens=True)

    def _run_inference(self, token_ids: list[list[int]]) -> Floats:
        ids = np.array(token_ids, np.int64)
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        inputs["position_ids"] = np.indices(ids.shape, np.int64)[1]
        output: Floats = self._session.run(
            [self._output_name], {name: inputs[name] for name in self._input_names}
        )[0]
        return self._head.compute_embeddings(output)
