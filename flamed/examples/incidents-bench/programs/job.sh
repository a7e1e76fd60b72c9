#!/bin/bash
# A job whose brief children take about half a core.
while true; do
    seq 300000 | gzip -6 | gzip -d | sort -r | awk '{ sum += $1 } END { print sum }' >/dev/null &
    sleep 0.5
    wait
done
