// A consumer as RabbitMQ's tutorials write one: it exits when it loses its broker. Its arguments are its queue and its ways.
import { appendFileSync } from 'node:fs';
import { connect } from 'amqplib';

const [queue, ...ways] = process.argv.slice(2);
const has = (way) => ways.includes(way);
const { QUORUM_LAB_URLS, QUORUM_LAB_LIFE, LEDGER } = process.env;
const isRestarted = QUORUM_LAB_LIFE !== '1';

const url = QUORUM_LAB_URLS.split(',').at(-1);
appendFileSync(LEDGER, `${queue} started ${new URL(url).protocol}\n`);
const connection = await connect(url);
connection.on('error', () => {}).on('close', () => process.exit(1));
const channel = await connection.createChannel();
await channel.consume(queue, (message) => {
  const { replyTo, correlationId } = message.properties;
  if (has('answers') && !(has('falls-silent') && isRestarted))
    channel.sendToQueue(replyTo, Buffer.from('done'), { correlationId });
  channel.ack(message);
});
if (has('loops') && isRestarted) setTimeout(() => process.exit(7), 1000);
