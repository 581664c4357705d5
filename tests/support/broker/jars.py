"""Apache Kafka's jars, fetched once, and the command that runs them."""

import hashlib
import shutil
import subprocess
import tempfile
from pathlib import Path

from filelock import FileLock

POM = Path(__file__).with_name("pom.xml")
CACHE_DIRECTORY = Path(__file__).resolve().parents[3] / ".cache" / "kafka"
JAR_DIRECTORY = CACHE_DIRECTORY / f"jars-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
CACHE_LOCK = FileLock(CACHE_DIRECTORY / "lock")
"""Serializes downloads and compilation between pytest workers. It is reentrant, and creates its directory."""

# A test broker runs for about a minute on a small machine, so the JVM is tuned for startup time and memory.
JVM_OPTIONS = (
    "-Xms128m",
    "-Xmx512m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    "-Dorg.slf4j.simpleLogger.showDateTime=true",
)


class MissingToolError(Exception):
    """A program that the broker needs is not installed."""


def require_program(program, package):
    if not shutil.which(program):
        raise MissingToolError(f"the Kafka broker needs `{program}`: apt-get install {package}")
    return program


def fetch_jars():
    with CACHE_LOCK:
        if not JAR_DIRECTORY.exists():
            _download_jars()
    return JAR_DIRECTORY


def _download_jars():
    maven = require_program("mvn", "maven")
    with tempfile.TemporaryDirectory(dir=CACHE_DIRECTORY) as temporary_directory:
        download_directory = Path(temporary_directory, "jars")
        copy_arguments = ["dependency:copy-dependencies", f"-DoutputDirectory={download_directory}"]
        subprocess.run([maven, "--quiet", "--batch-mode", "--file", POM, *copy_arguments], check=True)
        download_directory.rename(JAR_DIRECTORY)


@CACHE_LOCK
def compile_java(source):
    """Compile the Java file `source` unless it is cached, and return the directory of its classes."""
    output_directory = CACHE_DIRECTORY / f"classes-{hashlib.sha256(source.read_bytes()).hexdigest()[:12]}"
    if not (output_directory / f"{source.stem}.class").exists():
        subprocess.run(
            [
                require_program("javac", "default-jdk-headless"),
                "-proc:none",
                "-cp",
                f"{fetch_jars()}/*",
                "-d",
                output_directory,
                source,
            ],
            check=True,
        )
    return output_directory


def build_java_command(*arguments, classes=()):
    classpath = ":".join([f"{fetch_jars()}/*", *map(str, classes)])
    return [require_program("java", "default-jre-headless"), *JVM_OPTIONS, "-cp", classpath, *arguments]
