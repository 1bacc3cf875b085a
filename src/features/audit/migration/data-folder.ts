// The script with which a runbook copies and restores the data of a stopped node.
import { type Command, command, FILES } from './runbook.js';

/** Where the packages and the official image keep it. */
export const USUAL_DATA_FOLDER = '/var/lib/rabbitmq/mnesia';

/**
 * The folder may be a mount point, so it is never moved itself. The script needs nothing that BusyBox lacks.
 * `set -e` sees a failed `mktemp` only in an assignment.
 */
export const DATA_SCRIPT = `#!/bin/sh
# Copies the data of a RabbitMQ node that is stopped, or restores such a copy. It keeps owners and modes.
#
#   sh ${FILES.dataScript} copy NAME FOLDER       sets an earlier copy of that name aside, once the new one is whole
#   sh ${FILES.dataScript} restore NAME FOLDER    sets the present data aside
#
# It deletes neither data nor a whole copy.
# The copies are in FOLDER/upgrade-copies, so they help against a bad upgrade and not against a lost disk.
set -eu
fail() { echo "${FILES.dataScript}: $*" >&2; exit 1; }
[ $# = 3 ] || fail 'give "copy" or "restore", a name and a folder'
case $2 in '' | .* | *[!A-Za-z0-9._-]*) fail 'a name has only letters, digits, dots and hyphens' ;; esac
case $3 in /*) ;; *) fail 'give the whole path of the folder' ;; esac
cd "$3"
copy=upgrade-copies/$2

# each PROGRAM...: runs it on each entry of the node's own.
each() {
  for entry in * .[!.]*; do
    case $entry in upgrade-copies | lost+found) continue ;; esac
    [ ! -e "$entry" ] || "$@" "./$entry"
  done
}
copy_to() { cp -a "$2" "$1/"; }
move_to() { mv "$2" "$1/"; }
needs_room() {
  free=$(df -Pk . | awk 'NR == 2 { print $4 }')
  [ "$free" -gt $(($1 + $1 / 2)) ] || fail "the copy takes $1 KiB and the node needs room too, but $free KiB are free"
}

for file in *.pid mnesia/*.pid; do
  [ -f "$file" ] || continue
  case $(cat "/proc/$(cat "$file")/comm" 2>/dev/null) in beam*) fail 'the node is running: stop it first' ;; esac
done

case $1 in
copy)
  [ -n "$(each sh -c 'find "$0" -maxdepth 3 -name msg_stores')" ] || fail "$3 holds no node's data"
  link=$(each sh -c 'find "$0" -type l -exec test -d {} ";" -print' | head -n 1)
  [ -z "$link" ] || fail "$link is a link to a folder, and the copy would lack what is in that"
  rm -rf "$copy.part"
  needs_room "$(each du -sk | awk '{ sum += $1 } END { print sum }')"
  mkdir -p "$copy.part"
  each copy_to "$copy.part"
  sync
  if [ -d "$copy" ]; then
    aside=$(mktemp -d "$copy.earlier-XXXXXX")
    mv "$copy" "$aside/"
  fi
  mv "$copy.part" "$copy"
  ;;
restore)
  [ -d "$copy" ] || fail "there is no copy in $3/$copy"
  needs_room "$(du -sk "$copy" | awk '{ print $1 }')"
  aside=$(mktemp -d "$copy.undone-XXXXXX")
  each move_to "$aside"
  folder=$PWD
  (cd "$copy" && each copy_to "$folder")
  ;;
*) fail 'give "copy" or "restore"' ;;
esac
sync
echo "$1 $2: done"
`;

export interface DataCall {
  readonly verb: 'copy' | 'restore';
  readonly name: string;
  readonly folder: string;
}

export function dataCommand({ verb, name, folder }: DataCall): Command {
  return command(['sh', FILES.dataScript, verb, name, folder], { on: 'every' });
}

export function dataCallIn(words: readonly string[]): DataCall | undefined {
  const [shell, script, verb, name = '', folder, ...more] = words;
  const isCall = shell === 'sh' && script === FILES.dataScript && /^\w[\w.-]*$/.test(name) && more.length === 0;
  return isCall && folder?.startsWith('/') && (verb === 'copy' || verb === 'restore')
    ? { verb, name, folder }
    : undefined;
}
