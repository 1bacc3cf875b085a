"""Publishes with confirms, and after any failure sends the same message again through the next node."""

import itertools
import os
import sys
import time
import uuid

import pika


def publish_forever() -> None:
    queue = os.environ["QUORUM_LAB_QUEUE"]
    message_id = str(uuid.uuid4())
    for url in itertools.cycle(os.environ["QUORUM_LAB_URLS"].split(",")):
        try:
            with pika.BlockingConnection(pika.URLParameters(url)) as connection:
                channel = connection.channel()
                channel.confirm_delivery()
                while True:
                    properties = pika.BasicProperties(message_id=message_id, delivery_mode=2)
                    # This returns once the message is confirmed, and raises if it is nacked or returned.
                    channel.basic_publish("", queue, b"an order", properties, mandatory=True)
                    print("sent", message_id, flush=True)
                    message_id = str(uuid.uuid4())
                    connection.sleep(0.01)
        except (pika.exceptions.AMQPError, OSError) as error:
            print(repr(error), file=sys.stderr)
            time.sleep(0.2)


if __name__ == "__main__":
    publish_forever()
