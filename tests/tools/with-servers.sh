#!/usr/bin/env bash
# with-servers.sh COMMAND...: runs a command with Temporal, PostgreSQL, PgBouncer, Redis, a
# three-node Redis cluster and an S3 server on 127.0.0.1, and stops them afterwards. The
# ZEITLICH_TEST_* variables say where they are, and their programs are on the command's PATH.
#
# It needs postgresql, pgbouncer, redis-server, curl and python3, and installs the rest with micromamba.
set -euo pipefail

if [ $# -eq 0 ]; then
  echo "usage: $0 COMMAND..." >&2
  exit 2
fi
programs=${XDG_CACHE_HOME:-$HOME/.cache}/zeitlich-servers
if [ ! -x "$programs/bin/temporal" ] || [ ! -x "$programs/bin/weed" ]; then
  rm -rf "$programs"
  micromamba create --yes --quiet --prefix "$programs" --channel conda-forge temporalio-cli seaweedfs >&2
fi
# Debian keeps the server's programs off the PATH.
postgres=(/usr/lib/postgresql/*/bin)
tools=$(realpath "$(dirname "$0")")
export PATH=$PATH:$programs/bin:${postgres[-1]}:/usr/sbin:$tools/postgres

data=$(mktemp -d)
servers=()
database=$(as-postgres.sh mktemp -d)
stop() {
  as-postgres.sh pg_ctl stop --silent --mode immediate --pgdata "$database/data" 2>/dev/null || true
  kill -9 "${servers[@]}" 2>/dev/null || true
  wait 2>/dev/null
  rm -rf "$data" "$database"
}
trap stop EXIT

start() {
  "${@:2}" >"$data/$1.log" 2>&1 &
  servers+=($!)
}

wait_for() {
  for _ in $(seq 240); do
    "${@:2}" >/dev/null 2>&1 && return
    sleep 0.5
  done
  echo "$1 did not start:" >&2
  tail -n 20 "$data/$1.log" >&2
  exit 1
}

read -r -a port < <(python3 "$tools/free_ports.py" 18)

# Without the first setting, the server's own throttle sets the pace of every run. Without the
# second, it deletes a workflow only after half a minute.
start temporal temporal server start-dev --headless --ip 127.0.0.1 --port "${port[0]}" --log-level error \
  --dynamic-config-value history.transferProcessorMaxPollRPS=10000 \
  --dynamic-config-value history.transferProcessorEnsureCloseBeforeDelete=false \
  --dynamic-config-value system.enableActivityEagerExecution=true \
  --search-attribute Customer=Keyword
# The store refuses a server without a log. No test cuts the power, so the log is not synced.
start_redis() {
  mkdir "$data/$1"
  start "$1" redis-server --bind 127.0.0.1 --dir "$data/$1" --save "" --appendonly yes --appendfsync no "${@:2}"
}
start_redis redis --port "${port[1]}"
nodes=()
for node in 2 4 6; do
  start_redis "node$node" --port "${port[node]}" --cluster-enabled yes --cluster-port "${port[node + 1]}"
  nodes+=("127.0.0.1:${port[node]}")
done
export AWS_ACCESS_KEY_ID=test AWS_SECRET_ACCESS_KEY=test AWS_REGION=us-east-1 AWS_ALLOW_HTTP=true
export AWS_ENDPOINT_URL=http://127.0.0.1:${port[8]} AWS_EC2_METADATA_DISABLED=true
unset AWS_SESSION_TOKEN AWS_PROFILE
start s3 weed server -dir "$data" -ip 127.0.0.1 -ip.bind 127.0.0.1 -master.peers none -master.telemetry=false \
  -master.volumeSizeLimitMB 64 -volume.max 100 -s3 -s3.port "${port[8]}" -s3.port.grpc "${port[9]}" -s3.port.iceberg 0 \
  -master.port "${port[10]}" -master.port.grpc "${port[11]}" -volume.port "${port[12]}" \
  -volume.port.grpc "${port[13]}" -filer.port "${port[14]}" -filer.port.grpc "${port[15]}"

as-postgres.sh initdb --no-sync --auth trust --username test --encoding UTF8 --no-locale "$database/data" >/dev/null
# No test cuts the power of this one either. The benchmarks turn its syncs on.
printf '%s\n' fsync=off full_page_writes=off max_connections=300 >>"$database/data/postgresql.conf"
start postgres as-postgres.sh postgres -D "$database/data" -h 127.0.0.1 -p "${port[16]}" -k "$database"
cat >"$database/pgbouncer.ini" <<END
[databases]
postgres = host=127.0.0.1 port=${port[16]} user=test
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = ${port[17]}
unix_socket_dir =
auth_type = any
pool_mode = transaction
max_client_conn = 500
END
start pgbouncer as-postgres.sh pgbouncer --quiet "$database/pgbouncer.ini"

cluster_is_up() { redis-cli -p "$1" cluster info | grep -q cluster_state:ok; }
wait_for redis redis-cli -p "${port[1]}" ping
for node in 2 4 6; do wait_for "node$node" redis-cli -p "${port[node]}" ping; done
redis-cli --cluster create "${nodes[@]}" --cluster-yes >/dev/null
for node in 2 4 6; do wait_for "node$node" cluster_is_up "${port[node]}"; done
wait_for postgres pg_isready --host 127.0.0.1 --port "${port[16]}"
wait_for pgbouncer psql --no-psqlrc --command "SELECT 1" "postgres://test@127.0.0.1:${port[17]}/postgres"
wait_for temporal temporal operator namespace describe --address "127.0.0.1:${port[0]}" --namespace default
wait_for s3 curl --silent --fail --noproxy '*' --request PUT --aws-sigv4 aws:amz:us-east-1:s3 --user test:test \
  --header "x-amz-content-sha256: UNSIGNED-PAYLOAD" "$AWS_ENDPOINT_URL/threads"

export ZEITLICH_TEST_TEMPORAL=127.0.0.1:${port[0]}
export ZEITLICH_TEST_POSTGRES=postgres://test@127.0.0.1:${port[16]}/postgres
export ZEITLICH_TEST_PGBOUNCER=postgres://test@127.0.0.1:${port[17]}/postgres
export ZEITLICH_TEST_REDIS=redis://127.0.0.1:${port[1]}
export ZEITLICH_TEST_REDIS_CLUSTER=redis://${nodes[0]}
export ZEITLICH_TEST_S3=$AWS_ENDPOINT_URL
"$@"
