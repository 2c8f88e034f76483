#!/bin/sh
# Run a launcher beside two hosts, 10.0.0.1 and 10.0.0.2, which only a bridge joins. Start it in fresh user, network,
# mount and PID namespaces: nothing then reaches the machine's own network, and nothing outlives the command.
set -e
mount -t tmpfs none /run
ip link set lo up
ip link add name switch type bridge
ip address add 10.0.0.254/24 dev switch
ip link set switch up
for n in 1 2; do
    ip netns add 10.0.0.$n
    ip link add name port$n type veth peer name eth0 netns 10.0.0.$n
    ip link set port$n master switch up
    ip -n 10.0.0.$n address add 10.0.0.$n/24 dev eth0
    ip -n 10.0.0.$n link set eth0 up
    ip -n 10.0.0.$n link set lo up
done
"$@"
