# A node's "machine": it owns the name, the address, the ports and the firewall, and outlives the broker.
# The helper that makes and breaks disks runs this image too.
ARG BASE=debian:bookworm-slim
FROM ${BASE}

# A base that already has these packages needs no network here.
ARG PACKAGES="nftables iproute2 iputils-ping vde-switch vde-wirefilter e2fsprogs mount"
RUN dpkg -s ${PACKAGES} >/dev/null 2>&1 \
 || { apt-get update && apt-get install -y --no-install-recommends ${PACKAGES} && rm -rf /var/lib/apt/lists/*; }

ENTRYPOINT []
CMD ["sleep", "infinity"]
