# From the repository's root: docker build --file deploy/Dockerfile --tag everynode .

FROM python:3.11-slim AS build
RUN python -m venv /opt/everynode
WORKDIR /source
COPY requirements.txt ./
RUN /opt/everynode/bin/pip install --no-cache-dir --requirement requirements.txt
COPY . ./
RUN /opt/everynode/bin/pip install --no-cache-dir --no-deps .

FROM python:3.11-slim
COPY --from=build /opt/everynode /opt/everynode
RUN useradd --uid 10001 --user-group --home-dir /data everynode \
    && install --directory --owner everynode --group everynode --mode 700 /data
ENV PATH=/opt/everynode/bin:$PATH EVERYNODE_DATA_DIR=/data PYTHONUNBUFFERED=1
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
ENTRYPOINT ["everynode"]
CMD ["serve", "--bind", "0.0.0.0:8000", "--dual-stack"]
