#!/bin/sh
# Makes the configure script in a checkout. A release tarball has one already.
set -eu
cd "$(dirname "$0")"
autoreconf --install
