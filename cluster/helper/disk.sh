# Runs in the helper container: disk list|fill|free|freeze|thaw IMAGE, disk format IMAGE small|large, disk cut IMAGE PERL
# Files beside the image say what has been done to it, so that any process can tell without touching the file system.
set -eu
action=$1 image=$2

small=$((2 << 30))
size() { stat --format %s "$image"; }

format() {
  local large=
  # Tables in proportion would take long to write.
  [ "$(size)" -eq $small ] || large='-N 524288 -J size=64'
  mkfs.ext4 -q -F -m 0 -E lazy_itable_init=0,lazy_journal_init=0 $large "$1"
  # The image is sparse, and with "discard" it gives back the room of what the broker deletes.
  [ -z "$large" ] || tune2fs -o discard "$1" >/dev/null
}

if [ "$action" = list ]; then
  for mark in filled frozen; do [ ! -e "$image.$mark" ] || echo $mark; done
  exit
fi

if [ "$action" = format ] && [ ! -e "$image" ]; then
  room=0
  [ "$3" = small ] || room=$(df --block-size=1G --output=avail /disks | tail -n 1)
  truncate --size "$((room < 2 ? 2 : room > 256 ? 256 : room))G" "$image"
  format "$image"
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
if [ "$action" = format ]; then
  format "$device"
  rm -f "$image.filled"
  echo "$device"
  exit
fi

folder=$(mktemp -d)
mount -t ext4 "$device" "$folder"
trap 'umount --lazy "$folder"' EXIT
free() { df --block-size=1 --output=avail "$folder" | tail -n 1 | tr -d ' '; }

case $action in
fill)
  touch "$image.filled"
  # fallocate keeps what it got before it ran out, and dd takes the last blocks.
  fallocate --length "$(size)" "$folder/quorum-lab-filler" 2>/dev/null || true
  dd if=/dev/zero of="$folder/quorum-lab-filler-rest" bs=4096 conv=fsync 2>/dev/null || true
  free
  ;;
free)
  rm -f "$folder"/quorum-lab-filler*
  sync --file-system "$folder"
  rm -f "$image.filled"
  free
  ;;
freeze)
  touch "$image.frozen"
  fsfreeze --freeze "$folder"
  touch "$folder" </dev/null >/dev/null 2>&1 &
  # State D is a wait inside the kernel that no signal ends.
  for _ in {1..200}; do
    read -r _ name state _ <"/proc/$!/stat" || break
    if [ "$name $state" = "(touch) D" ]; then echo "a write hangs" && exit; fi
    sleep 0.05
  done
  echo "a write did not hang" >&2
  exit 1
  ;;
thaw)
  # It fails if the freeze never happened. The write that follows is the proof either way.
  fsfreeze --unfreeze "$folder" || true
  touch "$folder"
  rm -f "$image.frozen"
  echo "a write returns"
  ;;
cut) perl -e "$3" "$folder" "$image" ;;
esac
