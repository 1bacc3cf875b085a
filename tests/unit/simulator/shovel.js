import { Connection } from './connection.js';

const RECONNECT_MS = 1000;

/** A dynamic shovel on n1. It acks a message once its copy is confirmed, so a kill in between makes a duplicate. */
export function startShovel(broker, from, to) {
  const again = () => broker.clock.after(RECONNECT_MS, () => startShovel(broker, from, to));
  const source = broker.queues.get(from);
  if (!broker.running.has('n1') || !source.isServing) return again();
  const connection = new Connection(broker, 'n1', { isShovel: true, lost: again });
  source.subscribe(connection, { prefetch: 1000, autoAck: false }, (stay, _redelivered, answer) => {
    // The x-death header is passed on, but RabbitMQ 4 does not read it from a publisher: the next death replaces it.
    const { copy, header, expiration } = stay;
    const letter = { copy, header, expiration, previous: stay, came: 'shovelled' };
    broker.publish(
      connection,
      { queues: [to] },
      () => letter,
      (taken) => (taken === 'confirmed' ? answer('ack') : broker.clock.after(300, () => answer('requeue'))),
    );
  });
}
