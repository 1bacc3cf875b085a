// Publishes COUNT messages to the queue of its first argument, and says so after each confirm.
import { connect } from 'amqplib';

const [queue] = process.argv.slice(2);
const connection = await connect(process.env.QUORUM_LAB_URL, { noDelay: true });
const channel = await connection.createConfirmChannel();
for (let count = 0; count < Number(process.env.COUNT); count++) {
  channel.sendToQueue(queue, Buffer.from('order'), { persistent: true, messageId: `${queue}-${count}` });
  await channel.waitForConfirms();
  console.log(`sent ${queue}-${count}`);
}
