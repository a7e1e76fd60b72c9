#!/bin/sh
# Tries the two programs in a folder. Run it as root, in a PID namespace of its own.
set -eu
tests=$(dirname "$(realpath "$0")")
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
chmod 755 "$folder"
cd "$folder"
export PATH="$1:/usr/bin:/bin" FLAMED_SOCKET="$folder/socket"
cc -O2 -fomit-frame-pointer -o shop "$tests/shop.c"

"$1/flamed" --data-dir store --window 1s &
daemon=$!
timeout 60 sh -c 'until flamectl status >/dev/null 2>&1; do sleep 0.2; done'
sh "$tests/blame.sh" ./shop
kill $daemon
wait $daemon

"$1/flamectl" record -d 1s -o record.folded -- timeout 2 ./shop || [ $? = 124 ]
grep -q ';main;take_order [0-9]*$' record.folded
echo "the programs in $1 work"
