# Added to compose.yaml for scenarios that cut the power or fill a disk. Each node's volume is then ext4 on a loop
# device, which the helper attaches first. The helper is the lab's only container that may mount.
x-labels: &labels
  quorum-lab.cluster: ${QUORUM_LAB_CLUSTER:?}
  quorum-lab.owner: ${QUORUM_LAB_OWNER:?}
  quorum-lab.kept: ${QUORUM_LAB_KEPT:?}

services:
  helper:
    image: ${QUORUM_LAB_HOST_IMAGE:?}
    init: true
    # Enough to attach and mount loop devices, and no access to any other disk.
    cap_add: [SYS_ADMIN]
    device_cgroup_rules: ["b 7:* rw", "c 10:237 rw"]
    security_opt: ["apparmor=unconfined"]
    network_mode: none
    labels: *labels
    # The engine's own /dev, where a loop device appears when it is first used.
    volumes: ["/dev:/dev", "disks:/disks"]

volumes:
  disks: { labels: *labels }
  data1: { driver_opts: { type: ext4, device: "${QUORUM_LAB_DISK1:-none}" } }
  data2: { driver_opts: { type: ext4, device: "${QUORUM_LAB_DISK2:-none}" } }
  data3: { driver_opts: { type: ext4, device: "${QUORUM_LAB_DISK3:-none}" } }
  data4: { driver_opts: { type: ext4, device: "${QUORUM_LAB_DISK4:-none}" } }
  data5: { driver_opts: { type: ext4, device: "${QUORUM_LAB_DISK5:-none}" } }
  data6: { driver_opts: { type: ext4, device: "${QUORUM_LAB_DISK6:-none}" } }
  data7: { driver_opts: { type: ext4, device: "${QUORUM_LAB_DISK7:-none}" } }
