"""A Celery worker and its caller, as Celery's first steps have them, or with the argument "safe", with its settings."""
import os
import sys
import time
import uuid

from celery import Celery

is_safe = "safe" in sys.argv
app = Celery("orders", broker=os.environ["AMQP_URL"])
if is_safe:
    app.conf.update(
        broker_transport_options={"confirm_publish": True},
        task_default_queue_type="quorum",
        task_default_exchange_type="topic",
        task_acks_late=True,
        task_publish_retry_policy={"max_retries": None, "interval_max": 1},
        # Its queue for commands is shared and not durable, which RabbitMQ 4.3 refuses. It also lives on one node.
        worker_enable_remote_control=False,
    )


@app.task(name="take")
def take(order):
    return order


if os.fork() == 0:
    app.worker_main(["worker", "--concurrency=1", *(["--without-gossip", "--without-mingle"] if is_safe else [])])
    sys.exit(1)
while True:
    take.delay(str(uuid.uuid4()))
    time.sleep(0.05)
