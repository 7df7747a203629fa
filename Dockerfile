FROM python:3.11-slim AS build
WORKDIR /src
COPY pyproject.toml README.md LICENSE ./
COPY router router
COPY tools tools
COPY web web
# Without `render`, which is of no use in an image that has no Chromium.
RUN python -m venv /opt/toolrouter && /opt/toolrouter/bin/pip install --no-cache-dir ".[mcp,redis]"

FROM python:3.11-slim
# The embedded engine links OpenMP. Debian drops old versions, so a pinned one would stop building.
# hadolint ignore=DL3008
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home toolrouter \
    && install -d -o toolrouter /data /models
COPY --from=build /opt/toolrouter /opt/toolrouter
ENV PATH="/opt/toolrouter/bin:$PATH" \
    TOOLROUTER_HOST=0.0.0.0 \
    TOOLROUTER_DATA=/data \
    XDG_CACHE_HOME=/models
USER 10001
WORKDIR /data
VOLUME ["/data", "/models"]
EXPOSE 8000
# A degraded service still answers, so only silence counts as unhealthy.
HEALTHCHECK --interval=30s --timeout=10s --start-period=20s \
    CMD ["python", "-c", "import http.client, os, sys; c = http.client.HTTPConnection('127.0.0.1', int(os.environ.get('TOOLROUTER_PORT', 8000))); c.request('GET', '/agent/health'); sys.exit(c.getresponse().status != 200)"]
ENTRYPOINT ["toolrouter"]
CMD ["serve"]
