#!/usr/bin/env bash
# as-postgres.sh COMMAND...: runs a command of PostgreSQL or PgBouncer, which refuse to be root.
set -euo pipefail
cd /
if [ "$(id -u)" -eq 0 ]; then
  exec setpriv --reuid postgres --regid postgres --clear-groups "$@"
fi
exec "$@"
