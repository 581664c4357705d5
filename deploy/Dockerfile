# Build from the repository's root: docker build -f deploy/Dockerfile -t stream-trtd:0.3.0 .
FROM python:3.11-slim-bookworm AS build
WORKDIR /source
COPY pyproject.toml README.md ./
COPY stream_trtd stream_trtd
RUN python -m venv --without-pip /opt/stream-trtd \
    && pip --python /opt/stream-trtd/bin/python install --no-cache-dir ".[fast,registry]"

FROM python:3.11-slim-bookworm
COPY --from=build /opt/stream-trtd /opt/stream-trtd
ENV PATH=/opt/stream-trtd/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    NUMBA_CACHE_DIR=/var/cache/stream-trtd \
    HF_HOME=/var/cache/stream-trtd/huggingface
RUN useradd --uid 10001 --user-group --no-create-home stream-trtd \
    && install -d -o 10001 -g 10001 "$NUMBA_CACHE_DIR"
USER 10001:10001
# Compile what the daemon runs, so that a container on the same kind of processor need not.
RUN python -m stream_trtd.kafka.runtime.warm_up
# Metrics leave the container. The page shows users' messages, and stays on its loopback.
ENV STREAM_TRTD_METRICS_HOST=0.0.0.0 \
    STREAM_TRTD_LOG_FORMAT=json
# The root file system may be read-only, and compiling a registry's .proto text needs a temporary directory.
ENV TMPDIR=/var/cache/stream-trtd
EXPOSE 9464
HEALTHCHECK --interval=15s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:9464/livez')"]
ENTRYPOINT ["stream-trtd"]
CMD ["run"]
