"""Compilation of .proto text, for registries that ignore `format=serialized` and return no descriptor."""

# mypy: disable-error-code="import-untyped, import-not-found"

import re
import subprocess
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from google.protobuf.descriptor_pb2 import FileDescriptorSet

from stream_trtd.decoding.outcomes import RegistryUnavailableError

_TIMEOUT_SECONDS = 4
_SOURCE_NAME = "stream-trtd-schema.proto"
_COMMENT_OR_IMPORT = re.compile(
    r"""//[^\n]*|/\*.*?\*/|\bimport\s*(?:public|weak|option)?\s*["']([^"']+)["']|"(?:[^"\\]|\\.)*\"""", re.S
)


def find_imports(source: str) -> list[str]:
    """Return the file names that the .proto text `source` imports."""
    return [name for name in _COMMENT_OR_IMPORT.findall(source) if name]


def compile_proto(source: str, dependencies: Iterable[Any]) -> Any:
    """Compile `source` to a FileDescriptorProto, given those of its transitive imports in `dependencies`."""
    command = [sys.executable, "-m", "grpc_tools.protoc", "--proto_path=.", _SOURCE_NAME]
    command += ["--descriptor_set_in=imports", "--descriptor_set_out=output"]
    try:
        with tempfile.TemporaryDirectory() as directory:
            Path(directory, _SOURCE_NAME).write_bytes(source.encode())
            Path(directory, "imports").write_bytes(FileDescriptorSet(file=dependencies).SerializeToString())
            result = subprocess.run(command, cwd=directory, capture_output=True, timeout=_TIMEOUT_SECONDS)
            errors = result.stderr.decode(errors="replace")
            if result.returncode and f"{_SOURCE_NAME}:" in errors:
                raise ValueError(" ".join(errors.replace(f"{_SOURCE_NAME}:", "line ").split()))
            result.check_returncode()
            return FileDescriptorSet.FromString(Path(directory, "output").read_bytes()).file[0]
    except (OSError, subprocess.SubprocessError) as error:  # The schema may be valid, so the caller retries.
        raise RegistryUnavailableError(
            "the Schema Registry returns .proto text, which needs grpcio-tools and a writable TMPDIR "
            f"to compile: {error}"
        ) from None
