#!/bin/sh
# Starts as root, hands the data to the rabbitmq user and becomes that user, as the official image does.
set -eu

case "$(id -u):$1" in
0:rabbitmq*)
  if [ "$1" = rabbitmq-server ]; then chown -R rabbitmq /var/lib/rabbitmq; fi
  exec setpriv --reuid rabbitmq --regid rabbitmq --init-groups "$@"
  ;;
esac
exec "$@"
