# Runs in the helper container: disk attach|fill|free|cut IMAGE [PERL]
set -eu
action=$1 image=$2

if [ "$action" = attach ]; then
  truncate --size 2G "$image"
  mkfs.ext4 -q -m 0 -E lazy_itable_init=0,lazy_journal_init=0 "$image"
  device=$(losetup --find --show "$image")
  # A device that is detached while open goes away with its last user. So it cannot outlive this container and the
  # broker's, however the lab ends.
  exec 3<"$device"
  setsid --fork sleep infinity <&3 >/dev/null 2>&1
  losetup --detach "$device"
  echo "$device"
  exit
fi

device=$(losetup --noheadings --output NAME --associated "$image")
folder=$(mktemp -d)
mount -t ext4 "$device" "$folder"
trap 'umount "$folder"' EXIT
free() { df --block-size=1 --output=avail "$folder" | tail -n 1 | tr -d ' '; }

case $action in
fill)
  # fallocate keeps what it got before it ran out, and dd takes the last blocks.
  fallocate --length 2G "$folder/quorum-lab-filler" 2>/dev/null || true
  dd if=/dev/zero of="$folder/quorum-lab-filler-rest" bs=4096 conv=fsync 2>/dev/null || true
  free
  ;;
free)
  rm -f "$folder"/quorum-lab-filler*
  sync --file-system "$folder"
  free
  ;;
cut) perl -e "$3" "$folder" "$image" ;;
esac
