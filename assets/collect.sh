#!/bin/sh
# Writes what one RabbitMQ node says about its cluster to standard output, for "quorum-lab audit".
# It only lists. It changes nothing, and keeps no user, URI, error text or message.
# Run it on all nodes at the same time:   sh collect.sh > n1.txt
#                                         kubectl exec -i POD -- sh < collect.sh > n1.txt
PAUSE=${PAUSE:-45}           # Seconds between its two looks. What both show is not just mending.
TIMEOUT=${TIMEOUT:-60}       # Seconds for each command.
MAX_VHOSTS=${MAX_VHOSTS:-20} # Each takes 8 commands.
MAX_QUEUES=${MAX_QUEUES:-50} # Of a vhost's quorum queues and streams that this node leads. Each takes 2.
# Each command boots an Erlang VM, which gets one scheduler, so that it takes little from the broker.
export LC_ALL=C.UTF-8 ERL_AFLAGS="+S 1:1 +sbwt none +sbwtdcpu none +sbwtdio none ${ERL_AFLAGS:-}"
TEXT='"([^"\\]|\\.)*"' # A string of JSON.

# ask LABEL FILTER TOOL COMMAND...: prints the time, what FILTER lets through, and the exit code.
ask() {
  label=$1 filter=$2 tool=$3 verb=$4
  shift 4
  printf '#ask %s %s %s\n' "$(date +%s)" "$verb" "$label"
  answer=$(timeout -s KILL "$TIMEOUT" "$tool" "$verb" "$@" </dev/null 2>/dev/null)
  code=$?
  # What a command prints when it fails can quote anything.
  [ "$code" = 0 ] || [ "$verb" = is_running ] || answer=
  printf '%s\n' "$answer" | "$filter"
  echo "#exit $code"
}
list() { ask "$@" --formatter=json; }
# Keeps the start of each row, and these keys if they hold a string or a number.
only() { grep -aoE "^,?\{|\"($1)\":($TEXT|[0-9]+)"; }
links() { only 'component|name|vhost|type|state|status|exchange|queue|upstream'; }
uptime() { only 'uptime|rabbitmq_version'; }
cluster_id() { grep -ao 'rabbitmq-cluster-id-[A-Za-z0-9_-]*'; }
node_name() { grep -aoE '[^ ]+@[^ ]+|is fully booted' | sort -u; }
# Prints one key of each row, as a string of JSON. `decode` puts what such a string stands for into $name.
column() { sed -nE "s/^,?\{(.*,)?\"$1\":($TEXT).*/\2/p"; }
rows() { printf '%s\n' "$answer" | grep -aF "$@"; }
decode() { name=$(printf '%b.' "$(printf '%s\n' "$1" | sed 's/^"//; s/"$//; s/\\"/"/g')") && name=${name%.}; }
each_vhost() { printf '%s\n' "$vhosts" | while read -r v && [ "$v" ]; do decode "$v" && vhost=$name && "$1"; done; }

queues() {
  list "[$v]" cat rabbitmqctl list_bindings --vhost="$vhost" source_name destination_name destination_kind routing_key
  declared=$(rows '"source_name":""' | column destination_name)
  list "[$v]" cat rabbitmqctl list_queues --vhost="$vhost" name type durable auto_delete exclusive arguments policy \
    state leader members online messages_ready messages_unacknowledged consumers
  {
    # A queue that no node serves is not listed, and shows only in its default binding.
    { rows '{' | column name | sed p; printf '%s\n' "$declared"; } | sort | uniq -u | sed -n 's/^"/quorum "/p'
    for kind in quorum stream; do
      rows -e "\"leader\":\"$node\"" -e '"leader":""' | grep -aE "\"type\":\"(rabbit_)?$kind" | column name | sort | sed "s/^/$kind /"
    done
  } | head -n "$MAX_QUEUES" | while read -r kind q; do
    decode "$q" && ask "[$v,$q]" cat rabbitmq-diagnostics "${kind}_status" --vhost="$vhost" --formatter=json -- "$name"
  done
}
definitions() {
  list "[$v]" cat rabbitmqctl list_exchanges --vhost="$vhost" name type durable auto_delete internal arguments policy
  list "[$v]" cat rabbitmqctl list_policies --vhost="$vhost"
  list "[$v]" cat rabbitmqctl list_operator_policies --vhost="$vhost"
  list "[$v]" links rabbitmqctl list_parameters --vhost="$vhost"
}
look() {
  echo '#look'
  ask '[]' node_name rabbitmq-diagnostics is_running
  node=$(printf '%s\n' "$answer" | node_name | grep @)
  case $answer in *'is fully booted'*) ;; *) return 1 ;; esac
  list '[]' cat rabbitmqctl cluster_status
  list '[]' cat rabbitmq-diagnostics metadata_store_status
  list '[]' cat rabbitmq-diagnostics coordinator_status
  list '[]' links rabbitmqctl shovel_status
  list '[]' links rabbitmqctl federation_status
  list '[]' cat rabbitmqctl list_vhosts name cluster_state
  vhosts=$(rows '{' | column name | sort | head -n "$MAX_VHOSTS")
  each_vhost queues
}

echo '#quorum-lab-collected 1'
look
sleep "$PAUSE"
if look; then
  list '[]' uptime rabbitmqctl status
  list '[]' cluster_id rabbitmqctl list_global_parameters
  each_vhost definitions
fi
echo '#end'
