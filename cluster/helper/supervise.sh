# The first process of a broker's container on Kubernetes. The kubelet would restart a dead broker by itself, and each
# time later than the last. So this outlives the broker, and starts one only when the lab makes the file "go".
# The file "state" says "running PID STARTED", "down EXIT_CODE STARTED CAUSE" or "destroyed". The file "again" says that
# this container has had a broker before, and "ending" that it has been told to end.
cd /run/quorum-lab || exit
note() { echo "$*" >state.new && mv state.new state; }
# Under version 1 of control groups the kernel kills the broker alone, and Kubernetes does not say so.
memory_kills() { cat /sys/fs/cgroup/memory.events /sys/fs/cgroup/memory/memory.oom_control 2>/dev/null | grep '^oom_kill '; }

broker() {
  set -ae
  . ./variables
  set +a
  # A name can lead to the pod before this one for a while.
  until getent hosts "$QUORUM_LAB_NODE" | grep -qwF "$QUORUM_LAB_ADDRESS"; do sleep 0.2; done
  mkdir -p /etc/rabbitmq/conf.d
  printf '%s\n' "$QUORUM_LAB_CONF" >/etc/rabbitmq/conf.d/90-quorum-lab.conf
  printf '%s\n' "$QUORUM_LAB_PLUGINS" >/etc/rabbitmq/enabled_plugins
  # Each line of these begins with the node that it is for. A broker refuses the setting of a plugin that is off.
  case $QUORUM_LAB_PLUGINS in *rabbitmq_stream*) ;; *) QUORUM_LAB_ADVERTISED= ;; esac
  printf '%s\n' "${QUORUM_LAB_OWN_CONF:-}" "${QUORUM_LAB_ADVERTISED:-}" | sed -n "s/^$QUORUM_LAB_NODE //p" >>/etc/rabbitmq/conf.d/90-quorum-lab.conf
  printf '%s\n' "${QUORUM_LAB_DEFINITIONS:-}" >/etc/rabbitmq/quorum-lab-definitions.json
  if [ -n "${QUORUM_LAB_BALANCER:-}" ]; then
    export RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS="${RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS:-} -rabbit server_properties [{node,\"$QUORUM_LAB_NODE\"}]"
  fi
  # Mounting a volume opens its files to the pod's group, and Erlang refuses such a cookie.
  (umask 077 && printf %s "$QUORUM_LAB_COOKIE" >"$HOME/.erlang.cookie.new")
  mv -f "$HOME/.erlang.cookie.new" "$HOME/.erlang.cookie"
  ulimit -Sn 65536 2>/dev/null || ulimit -Sn "$(ulimit -Hn)"
  cd "$HOME"
  exec setsid rabbitmq-server
}

[ -e variables ] || cp "/etc/quorum-lab/$QUORUM_LAB_NODE" variables
[ -e state ] || note down 0
# The whole container was killed, as for want of memory.
read -r was _ started <state
[ "$was" != running ] || note down 137 "$started" container
rm -f again ending

pid= ending=
trap 'ending=yes; touch ending; [ -z "$pid" ] || kill -TERM "$pid"' TERM

while [ -z "$ending" ]; do
  [ -e go ] || { sleep 0.1 && continue; }
  [ -z "${code:-}" ] || touch again
  started=$(date +%s%3N) kills=$(memory_kills) cause=
  broker &
  pid=$!
  note running $pid "$started"
  rm go
  wait $pid
  code=$?
  # A signal ends the first wait early.
  [ -z "$ending" ] || { wait $pid; code=$?; }
  pid=
  [ $code != 137 ] || [ "$kills" = "$(memory_kills)" ] || cause=memory
  note down $code "$started" $cause
  echo "quorum-lab: the broker of $started exited with code $code"
done
