#!/usr/bin/env bash
# Makes sure of the servers that the tests start: PostgreSQL, and PgBouncer as a pooler.
# Root gets the system's packages; anyone else gets conda-forge's PostgreSQL, in the folder given.
set -euo pipefail

has() { PATH="$PATH:$1/bin:/usr/sbin$(printf ':%s' /usr/lib/postgresql/*/bin)" command -v "$2" >/dev/null; }

missing=()
has "$1" initdb || missing+=(postgresql)
has "$1" pgbouncer || missing+=(pgbouncer)
has "$1" openssl || missing+=(openssl)
if [ ${#missing[@]} -eq 0 ]; then
    exit 0
elif [ "$(id -u)" -eq 0 ] && command -v apt-get >/dev/null; then
    apt-get update --quiet
    DEBIAN_FRONTEND=noninteractive apt-get install --quiet --yes --no-install-recommends "${missing[@]}"
elif has "$1" pgbouncer && command -v micromamba >/dev/null; then
    micromamba create --yes --quiet --prefix "$PWD/$1" --channel conda-forge "${missing[@]}"
else
    echo "The tests of the postgres extra need these packages: ${missing[*]}. Install them and try again." >&2
    exit 1
fi
