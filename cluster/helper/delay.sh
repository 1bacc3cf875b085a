# Runs in a host container: delay MILLISECONDS PEER_ADDRESS...
# Sends packets for those peers on a detour through two tap devices joined by wirefilter. Unlike netem, which some
# kernels lack, this needs only /dev/net/tun. It applies to open connections too.
set -eu
ms=$1
shift
table=$((1000 + ms))

if ! ip link show "in$ms" >/dev/null 2>&1; then
  for tap in "in$ms" "out$ms"; do
    ip tuntap add "$tap" mode tap
    ip link set "$tap" address 02:00:00:00:00:01 arp off txqueuelen 10000 up
  done
  vde_switch --daemon --hub --tap "in$ms" --sock "/run/hub$ms" </dev/null >/dev/null 2>&1
  setsid --fork sh -c "sleep infinity | wirefilter -v /run/hub$ms:tap://out$ms -d $ms" </dev/null >/dev/null 2>&1
  ip route add default dev "in$ms" table $table
fi

for peer; do
  while ip rule del iif lo to "$peer" priority 100 2>/dev/null; do :; done
  ip rule add iif lo to "$peer" lookup $table priority 100
done
