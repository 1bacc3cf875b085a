# For machines that reach no registry: conda-forge's RabbitMQ, laid out as rabbitmq:<version>-management is.
# The lab puts the conda environment beside this file, as rabbitmq/.
ARG BASE
FROM ${BASE}

COPY rabbitmq /opt/rabbitmq
COPY docker-entrypoint.sh /usr/local/bin/
RUN sed -i 's/^SYS_PREFIX=.*/SYS_PREFIX=/' /opt/rabbitmq/lib/rabbitmq/sbin/rabbitmq-defaults \
 && chmod 755 /usr/local/bin/docker-entrypoint.sh \
 && groupadd --system --gid 999 rabbitmq \
 && useradd --system --uid 999 --gid rabbitmq --home-dir /var/lib/rabbitmq rabbitmq \
 && install -d -o rabbitmq -g rabbitmq /var/lib/rabbitmq /var/log/rabbitmq /etc/rabbitmq /etc/rabbitmq/conf.d \
 && echo '[rabbitmq_management].' >/etc/rabbitmq/enabled_plugins \
 && chown rabbitmq:rabbitmq /etc/rabbitmq/enabled_plugins

# RabbitMQ's own scripts come first: conda's wrappers in bin/ look for the cookie elsewhere.
# With RUNNING_UNDER_SYSTEMD the VM is PID 1, and no shell stands between it and a signal.
ENV PATH=/opt/rabbitmq/lib/rabbitmq/sbin:/opt/rabbitmq/bin:/usr/local/bin:/usr/sbin:/usr/bin \
    HOME=/var/lib/rabbitmq \
    LANG=C.UTF-8 \
    RUNNING_UNDER_SYSTEMD=true
VOLUME /var/lib/rabbitmq
ENTRYPOINT ["docker-entrypoint.sh"]
CMD ["rabbitmq-server"]
