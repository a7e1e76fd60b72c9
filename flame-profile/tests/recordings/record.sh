#!/bin/sh
# Makes the recordings anew, in 15 minutes. With flamed and flamectl on the PATH, run as root:
#   unshare --pid --fork --mount-proc ./record.sh
#
# windows.folded.zst  `window;process;function samples`, for 90 windows of 10 s at 999 Hz
# stacks.folded.zst   the whole stacks of the same samples, summed
set -eu
cd "$(dirname "$0")"
scratch=$(mktemp -d)
export FLAMED_SOCKET="$scratch/socket"
flamed --data-dir "$scratch/store" --hz 999 &
for role in api indexer jobs; do python3 workloads.py $role & done
start=$(($(date +%s) / 10 * 10 + 20))
sleep 925
for window in $(seq 0 89); do
    flamectl collapse "@$((start + window * 10))" --span 10s |
        sed -E "/^flamed/d; s/;.*;/;/; s/^/$window;/"
done | flamectl collapse - | zstd -19 -f -o windows.folded.zst
flamectl collapse "@$start" --span 15m | sed '/^flamed/d' | zstd -19 --long=23 -f -o stacks.folded.zst
rm -r "$scratch"
