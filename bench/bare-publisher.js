// A confirm loop on amqplib that records nothing. Prints its confirms a second.
import { connect } from 'amqplib';

const [url, count] = [process.argv[2], Number(process.argv[3])];
const connection = await connect(url, { noDelay: true });
const channel = await connection.createConfirmChannel();
await channel.assertQueue('bare', { durable: true, arguments: { 'x-queue-type': 'quorum' } });
const body = Buffer.alloc(1000, 'x');

const started = performance.now();
await new Promise((resolve, reject) => {
  let [sent, confirmed] = [0, 0];
  const send = () => {
    sent++;
    channel.sendToQueue('bare', body, { persistent: true, mandatory: true, messageId: `1.${sent}` }, (error) => {
      if (error) reject(error);
      else if (++confirmed === count) resolve();
      else if (sent < count) send();
    });
  };
  while (sent < 500) send();
});
console.log((count * 1000) / (performance.now() - started));
await channel.deleteQueue('bare');
await connection.close();
