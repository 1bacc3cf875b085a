# For machines that reach no registry: Debian's RabbitMQ, laid out as rabbitmq:<version>-management is.
# The base is a Debian with rabbitmq-server installed.
ARG BASE
FROM ${BASE}

COPY docker-entrypoint.sh /usr/local/bin/
# Installing made a cookie, which every new volume would inherit.
RUN chmod 755 /usr/local/bin/docker-entrypoint.sh \
 && find /var/lib/rabbitmq -mindepth 1 -delete \
 && install -d -o rabbitmq -g rabbitmq /etc/rabbitmq /etc/rabbitmq/conf.d \
 && echo '[rabbitmq_management].' >/etc/rabbitmq/enabled_plugins \
 && chown rabbitmq:rabbitmq /etc/rabbitmq/enabled_plugins

# RabbitMQ denies non-durable shared queues from 4.3 on, and Debian patches it to permit them.
# The lab's own file of settings is read later, so a scenario can still permit them.
RUN if dpkg --compare-versions "$(dpkg-query -W -f '${Version}' rabbitmq-server)" ge 4.3; then \
      echo 'deprecated_features.permit.transient_nonexcl_queues = false' >/etc/rabbitmq/conf.d/00-as-released.conf; \
    fi

# RabbitMQ's own scripts come first: Debian's wrappers in /usr/sbin send the log to files.
# With RUNNING_UNDER_SYSTEMD the VM is PID 1, and no shell stands between it and a signal.
ENV PATH=/usr/lib/rabbitmq/bin:/usr/local/bin:/usr/sbin:/usr/bin \
    HOME=/var/lib/rabbitmq \
    LANG=C.UTF-8 \
    RUNNING_UNDER_SYSTEMD=true
VOLUME /var/lib/rabbitmq
ENTRYPOINT ["docker-entrypoint.sh"]
CMD ["rabbitmq-server"]
