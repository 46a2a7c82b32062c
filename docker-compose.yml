# PostgreSQL, the MLflow server, the CLI and, under the profile "dask", a Dask cluster.
# docs/team.md explains it. Set POSTGRES_PASSWORD first, in the environment or in .env.
name: ktrack

x-password: &password ${POSTGRES_PASSWORD:?choose a password and set POSTGRES_PASSWORD}

# The service `mlflow` builds this image for all. It is in no registry, so it is never pulled.
x-ktrack: &ktrack
  image: ktrack:local
  pull_policy: never
  init: true

x-patient: &patient
  interval: 5s
  timeout: 5s
  retries: 30

services:
  postgres:
    image: postgres:16.4-bookworm
    restart: unless-stopped
    environment:
      POSTGRES_USER: ktrack
      POSTGRES_DB: ktrack
      POSTGRES_PASSWORD: *password
    ports: ["127.0.0.1:${POSTGRES_PORT:-5432}:5432"]
    volumes:
      - postgres:/var/lib/postgresql/data
      - ./deploy/create-mlflow-database.sql:/docker-entrypoint-initdb.d/mlflow.sql:ro
    healthcheck:
      <<: *patient
      # Over TCP, because during its first start the server listens on a socket only.
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "ktrack"]

  mlflow:
    <<: *ktrack
    build: .
    restart: unless-stopped
    entrypoint:
      - mlflow
      - server
      - --host=0.0.0.0
      - --port=5000
      - --workers=1
      - --backend-store-uri=postgresql+psycopg://ktrack@postgres:5432/mlflow
      - --artifacts-destination=/artifacts
      # MLflow answers 403 to any other Host header, and to a browser's POST from any other origin.
      - --allowed-hosts=mlflow:*,localhost:*,127.0.0.1:*,${MLFLOW_PUBLIC_HOST:-localhost}
      - --cors-allowed-origins=https://${MLFLOW_PUBLIC_HOST:-localhost},http://${MLFLOW_PUBLIC_HOST:-localhost}
    environment:
      PGPASSWORD: *password
      MLFLOW_DISABLE_TELEMETRY: "true"
      MLFLOW_MODEL_CATALOG_URI: ""
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false"
    ports: ["127.0.0.1:${MLFLOW_PORT:-5000}:5000"]
    volumes: ["artifacts:/artifacts"]
    depends_on:
      postgres: { condition: service_healthy }
    healthcheck:
      <<: *patient
      # /health would pass even if the database or the Host header were wrong.
      test:
        - CMD
        - python
        - -c
        - import urllib.request as u; u.urlopen('http://mlflow:5000/api/2.0/mlflow/experiments/get?experiment_id=0')

  ktrack:
    <<: *ktrack
    profiles: [cli]
    environment:
      PGPASSWORD: *password
      KTRACK_DB_URL: postgresql://ktrack@postgres:5432/ktrack
      MLFLOW_TRACKING_URI: http://mlflow:5000
    volumes: &tables
      - work:/work
      - ${KTRACK_DATA:-./examples}:/data:ro
    depends_on:
      mlflow: { condition: service_healthy }

  scheduler:
    <<: *ktrack
    profiles: [dask]
    restart: unless-stopped
    entrypoint: [dask, scheduler, --host=0.0.0.0, --port=8786, --no-dashboard, "--dashboard-address=127.0.0.1:0"]
    healthcheck:
      <<: *patient
      test: ["CMD", "python", "-c", "import socket; socket.create_connection('scheduler:8786'.split(':'))"]

  worker:
    <<: *ktrack
    profiles: [dask]
    restart: unless-stopped
    entrypoint: [dask, worker, "tcp://scheduler:8786", --no-dashboard]
    deploy: { replicas: 2 }
    volumes: *tables # workers read a big table, and write labelled rows, themselves
    depends_on:
      scheduler: { condition: service_healthy }

volumes:
  postgres:
  artifacts:
  work:
