// The floor: Compose forms three nodes, each is heard to take an AMQP connection, and Compose removes them.
import { connect } from 'node:net';
import { execa } from 'execa';
import { waitFor } from '../dist/base/wait.js';
import { brokerEnvironment } from '../dist/cluster/settings.js';
import { NEWEST_SERIES } from '../dist/rabbitmq/versions.js';
import { relay } from '../dist/runtime/docker/relay.js';
import { here } from './measure.js';

function greets(port) {
  return new Promise((resolve) => {
    const socket = connect(port, '127.0.0.1', () => socket.write('AMQP\0\0\x09\x01'));
    const finish = (isGreeted) => {
      socket.destroy();
      resolve(isGreeted);
    };
    socket
      .on('data', () => finish(true))
      .on('error', () => finish(false))
      .on('close', () => finish(false));
  });
}

export async function bareCluster(engine, images) {
  const name = `quorum-lab-bare-${process.pid}-${Date.now()}`;
  const env = {
    ...brokerEnvironment({ nodes: 3 }, NEWEST_SERIES, 'lab'),
    DOCKER_HOST: engine.endpoint.host,
    QUORUM_LAB_BROKER_IMAGE: images.broker.ref,
    QUORUM_LAB_HOST_IMAGE: images.host.ref,
  };
  const [program, ...words] = engine.compose.command;
  const compose = (...args) =>
    execa(program, [...words, '-p', name, '-f', here('../compose/compose.yaml'), ...args], { env });
  try {
    await compose('up', '--detach');
    const containers = await engine.docker.listContainers({
      filters: { label: [`com.docker.compose.project=${name}`] },
    });
    const published = containers.flatMap(({ Ports }) =>
      Ports.filter(({ PrivatePort }) => PrivatePort === 5672).map(({ PublicPort }) => PublicPort),
    );
    for (const port of engine.isPrivate ? await relay(published, `${name}_default`, 'removal') : published) {
      await waitFor(() => greets(port), { what: 'greeting', ms: 180_000, every: 100 });
    }
    // As the lab does, since it is quicker than Compose's stop.
    await Promise.all(containers.map(({ Id }) => engine.docker.getContainer(Id).kill()));
  } finally {
    await compose('down', '--volumes', '--timeout', '0');
  }
}
