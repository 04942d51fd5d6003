#!/bin/sh
# Makes the configure script in a checkout. A release tarball has one already.
set -eu
cd "$(dirname "$0")"
mkdir -p build-aux/m4
tools/dev/list-sources
log=$(autoreconf --install 2>&1) || { echo "$log" >&2; exit 1; }
