# Added to compose.yaml for scenarios that delay a link: what cluster/helper/delay.sh needs of a host.
x-delayed: &delayed
  devices: [/dev/net/tun]
  sysctls:
    net.ipv4.ip_forward: 1
    net.ipv4.conf.all.accept_local: 1
    net.ipv4.conf.all.rp_filter: 0
    net.ipv4.conf.default.rp_filter: 0

services:
  host1: *delayed
  host2: *delayed
  host3: *delayed
  host4: *delayed
  host5: *delayed
  host6: *delayed
  host7: *delayed
