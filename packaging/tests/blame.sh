#!/bin/sh
# The main job, against a running daemon with windows of 1 s: another user's program changes what
# it does, and a diff must name the function. Takes the program, and leaves the graph in blame.svg.
set -eu
work() {
    setpriv --reuid=1234 --regid=1234 --clear-groups "$1" "$2" &
    sleep 2
    start=$(date +%s)
    sleep 9
    kill $!
}
work "$1" quick
before=$start
work "$1" slow
flamectl diff "@$before" "@$start" --span 8s | tee blame.txt
grep -q '+.* rebuild_index' blame.txt
flamectl collapse "@$start" --span 8s | grep -q '^shop;_start;.*;main;rebuild_index [0-9]*$'
flamectl flamegraph "@$start" --span 8s -o blame.svg
grep -q rebuild_index blame.svg
