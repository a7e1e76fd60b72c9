#!/bin/sh
# Makes warm-up.folded.zst anew, in 15 minutes. With flamed and flamectl on the PATH, run as root:
#   unshare --pid --fork --mount-proc ./record-warm-up.sh
#
# It holds `window;process;stack samples`, for the first 90 windows of 10 s of a JVM, at 49 Hz.
set -eu
cd "$(dirname "$0")"
scratch=$(mktemp -d)
export FLAMED_SOCKET="$scratch/socket"
javac -d "$scratch" Builder.java
flamed --data-dir "$scratch/store" --hz 49 &
start=$(($(date +%s) / 10 * 10 + 20))
sleep $((start - $(date +%s)))
timeout 905 java -cp "$scratch" Builder || true
for window in $(seq 0 89); do
    flamectl collapse "@$((start + window * 10))" --span 10s --comm java | sed "s/^/$window;/"
done | zstd -19 --long=23 -f -o warm-up.folded.zst
rm -r "$scratch"
