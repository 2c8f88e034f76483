#!/bin/sh
# What a launcher calls in place of ssh: run a command on one of the hosts that two_hosts.sh made.
while [ "${1#-}" != "$1" ]; do shift; done
host=$1
shift
exec ip netns exec "$host" unshare --uts --ipc --pid --fork --mount-proc \
    sh -c "hostname host${host##*.} && mount -t tmpfs none /dev/shm && $*"
