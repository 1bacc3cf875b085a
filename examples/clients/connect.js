import { Connection } from 'rabbitmq-client';

export const queue = process.env.QUORUM_LAB_QUEUE;

/** A connection that goes round the lab's nodes, and reconnects by itself. */
export function connect() {
  const urls = process.env.QUORUM_LAB_URLS.split(',').map((url) => new URL(url));
  const [{ username, password, pathname }] = urls;
  const connection = new Connection({
    hosts: urls.map(({ host }) => host),
    username,
    password,
    vhost: decodeURIComponent(pathname.slice(1)),
    retryLow: 100,
    retryHigh: 1000,
  });
  connection.on('error', (error) => console.error(error.message));
  return connection;
}
