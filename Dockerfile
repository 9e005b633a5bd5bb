FROM node:22-slim AS mermaid
WORKDIR /opt/mermaid
RUN npm pack --silent mermaid@11.17.2 && tar -xzf mermaid-*.tgz package/dist/mermaid.min.js

FROM python:3.13-slim
ARG EXTRAS=server,ai
ARG UID=1000
WORKDIR /opt/tejun
COPY --from=mermaid /opt/mermaid/package/dist/mermaid.min.js ./
COPY pyproject.toml README.md LICENSE ./
COPY docs docs
COPY src src
RUN python -m pip install --no-cache-dir ".[$EXTRAS]"
RUN useradd --uid "$UID" --create-home tejun && install -d -o tejun /workflows /journal

ENV TEJUN_HOME=/journal TEJUN_MERMAID=/opt/tejun/mermaid.min.js
USER $UID
WORKDIR /workflows
VOLUME /journal
EXPOSE 8080
# Not urllib, which would go through a proxy if the container has one.
HEALTHCHECK --start-period=20s CMD ["python", "-I", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8080); c.request('GET', '/healthz'); assert c.getresponse().status == 200"]
ENTRYPOINT ["tejun"]
CMD ["serve", "/workflows", "--host", "0.0.0.0", "--port", "8080"]
