# One image for the CLI, the MLflow server and Dask, so that their versions cannot differ.
FROM python:3.14-slim-trixie

COPY pyproject.toml README.md LICENSE /source/
COPY cli /source/cli
COPY migrations /source/migrations
COPY tracker /source/tracker
RUN pip install --no-cache-dir "/source[dask]" mlflow==3.19.0 \
    && rm -r /source \
    && useradd --create-home ktrack \
    && install -d -o ktrack /artifacts /work

USER ktrack
WORKDIR /work
# A first sweep leaves the compiled numerics in the image.
RUN KTRACK_HOME=/tmp/first ktrack run blobs --no-mlflow && rm -r /tmp/first
ENTRYPOINT ["ktrack"]
