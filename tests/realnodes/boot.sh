#!/bin/sh
# A node's first process. It runs in the node's folder, and in namespaces of its own. See machine.py.
set -e

hostname "$NODE_NAME"
mount --make-rshared /
for folder in run var/lib var/log mnt; do
    mkdir -p "$folder"
    mount --bind "$folder" "/$folder"
done
for file in machine-id resolv.conf; do
    if [ -e "/etc/$file" ]; then mount --bind "$file" "/etc/$file"; fi
done

ip link set lo up
ip link set eth0 up
ip address replace "$NODE_ADDRESS/24" dev eth0
ip route replace default via "$GATEWAY"

containerd --config containerd.toml >>containerd.log 2>&1 &
until [ -S /run/containerd/containerd.sock ]; do sleep 0.1; done
"$KUBELET" --config "$PWD/kubelet.json" --kubeconfig "$PWD/kubeconfig" \
    --node-ip "$NODE_ADDRESS" --node-labels "$NODE_LABELS" >>kubelet.log 2>&1
