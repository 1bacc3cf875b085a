// Runs inside the private engine's network namespace. See relay.ts.
import { get } from 'node:http';
import { connect, type Server, type Socket } from 'node:net';

const [socketPath, network, until] = process.argv.slice(2);
if (until === 'exit') process.on('disconnect', () => process.exit(0));

function join(from: Socket, to: Socket): void {
  from.pipe(to);
  from.on('error', () => {});
  // Whatever was already read, a last confirm perhaps, is passed on before the other side is closed.
  from.on('close', () => to.destroySoon());
}

process.on('message', (port, handle) => {
  (handle as Server).on('connection', (client) => {
    const broker = connect({ port: port as number, host: '127.0.0.1', noDelay: true });
    join(client.setNoDelay(true), broker);
    join(broker, client);
  });
  process.send?.('listening');
});

setInterval(() => {
  get({ socketPath, path: `/networks/${network}`, agent: false }, (response) => {
    if (response.resume().statusCode === 404) process.exit(0);
  }).on('error', () => process.exit(0));
}, 1000);
