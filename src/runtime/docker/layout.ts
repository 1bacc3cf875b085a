import { randomBytes } from 'node:crypto';
import { EnvironmentError } from '../../base/errors.js';
import { listed } from '../../base/formatting.js';
import type { Image } from '../../history/events.js';
import { DATA_FOLDER } from '../runtime.js';
import { marksFor } from '../standing.js';
import { DockerError, dockerCall, type Engine } from './engine.js';

/** What compose/compose.yaml and the probes take from the official image, and the shell's test for each. */
const LAYOUT = Object.entries({
  'user rabbitmq': 'id rabbitmq',
  'docker-entrypoint.sh on its PATH': 'command -v docker-entrypoint.sh',
  'rabbitmq-server on its PATH': 'command -v rabbitmq-server',
  'writable /etc/rabbitmq/conf.d': '[ -w /etc/rabbitmq/conf.d ]',
  [`writable ${DATA_FOLDER}`]: `[ -w ${DATA_FOLDER} ]`,
});

/** Each failed test sets a bit of the exit code. */
const SCRIPT = `lacks=0; ${LAYOUT.map(([, test], bit) => `${test} || lacks=$((lacks + ${2 ** bit}))`).join('; ')}; exit $lacks`;

const accepted = new Set<string>();

async function lacksOf({ docker }: Engine, image: string): Promise<string[]> {
  const name = `quorum-lab-probe-${randomBytes(4).toString('hex')}`;
  const options = { name, Image: image, Labels: marksFor(name), HostConfig: { NetworkMode: 'none' } };
  const container = await dockerCall(
    'create a probe',
    docker.createContainer({ ...options, Entrypoint: ['sh', '-c', SCRIPT] }),
  );
  try {
    await dockerCall('start a probe', container.start());
    const { StatusCode } = await dockerCall<{ StatusCode: number }>('wait for a probe', container.wait());
    if (StatusCode >= 2 ** LAYOUT.length) return [`sh that works (it exited with code ${StatusCode})`];
    return LAYOUT.filter((_, bit) => StatusCode & (2 ** bit)).map(([what]) => what);
  } catch (error) {
    if (error instanceof DockerError && error.status !== undefined && error.doing === 'start a probe')
      return [`sh that starts (${error.message})`];
    throw error;
  } finally {
    await dockerCall('remove a probe', container.remove({ force: true, v: true }));
  }
}

/** Refuses an image that the lab could not configure, start or question. */
export async function requireOfficialLayout(engine: Engine, { ref, id }: Image): Promise<void> {
  const lacks = accepted.has(id) ? [] : await lacksOf(engine, id);
  if (lacks.length === 0) return void accepted.add(id);
  throw new EnvironmentError(
    `${ref} is not laid out as the official rabbitmq image is: it has ${listed(lacks.map((what) => `no ${what}`))}. ` +
      "Use the official image or one built on it. Bitnami's images have another layout, and do not work.",
  );
}
