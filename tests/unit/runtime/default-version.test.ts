import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { unknownSeriesNote } from '../../../src/rabbitmq/versions.js';
import { buildOf } from '../../../src/runtime/docker/broker-build.js';
import { Images } from '../../../src/runtime/docker/images.js';
import { scratch } from '../scratch.js';

/** A machine with no registry: what each Debian suite and conda-forge hold, and the images that its engine has. */
const machine = vi.hoisted(() => ({}));

vi.mock('../../../src/runtime/set-up.js', async (original) => ({
  ...(await original()),
  findProgram: (name) => (name === 'micromamba' && !machine.conda ? undefined : `/usr/bin/${name}`),
  installPackages: async () => {},
  async runProgram([program, ...words]) {
    if (program === 'micromamba' && !machine.conda.includes(words.at(-1).split('=')[1])) throw new Error('no such');
    if (program === 'tar') return `Package: rabbitmq-server\nVersion: ${machine.debian[machine.bootstrapped]}-1`;
    if (program !== 'mmdebstrap') return '';
    const suite = words.at(-2);
    if (!words.includes('--dry-run')) machine.bootstrapped = suite;
    else if (!machine.debian[suite]) throw new Error('E: apt-get update failed');
    return `Inst rabbitmqadmin-ng (2.29.0-2 Debian [amd64])\nInst rabbitmq-server (${machine.debian[suite]}-1 Debian [all])`;
  },
}));
vi.mock('../../../src/runtime/docker/image-store.js', () => ({
  findImage: async (_, ref) => (machine.images.includes(ref) ? { id: ref } : undefined),
  importImage: async (_, __, ref) => void machine.images.push(ref),
  buildImage: async (_, { ref }) => void machine.images.push(ref),
}));

beforeEach(() => vi.stubEnv('XDG_CACHE_HOME', scratch()));
afterEach(() => vi.unstubAllEnvs());

function imagesOn(state, isAllowed = true) {
  Object.assign(machine, { debian: {}, conda: ['4.2.5'], images: [], bootstrapped: undefined }, state);
  const notes = [];
  const setUp = { signal: new AbortController().signal, note: (text) => notes.push(text), mayInstall: () => isAllowed };
  return { images: new Images({ isPrivate: true }, setUp), notes };
}

const onLinux = test.runIf(process.platform === 'linux');

onLinux.each([
  ['sid has it', { sid: '4.3.6', testing: '4.3.2' }, 'sid'],
  ['sid has moved on', { sid: '4.4.0', testing: '4.3.6' }, 'testing'],
  ['sid cannot be installed', { testing: '4.3.6' }, 'testing'],
  ['only stable has it', { sid: '4.30.0', testing: '4.4.1', stable: '4.3.9' }, 'stable'],
])('the default is 4.3 when %s, even beside an older image', async (_, debian, suite) => {
  const { images } = imagesOn({ debian, images: [buildOf('4.2.5').ref] });
  expect(await images.newestVersion()).toBe('4.3');
  expect(machine.bootstrapped).toBe(suite);
});

onLinux(
  'once Debian has no 4.3, the default is the next series, with the reason, and 4.4 can be asked for',
  async () => {
    const { images, notes } = imagesOn({ debian: { sid: '4.4.0', testing: '4.4.0', stable: '4.0.5' } });
    expect(await images.newestVersion()).toBe('4.2.5');
    expect(notes.at(-1)).toMatch(/cannot get RabbitMQ 4\.3, so the default is the older 4\.2\.5.*sid has 4\.4\.0/);
    expect(await images.broker('4.4')).toMatchObject({ ref: buildOf('4.4').ref, origin: 'debian' });
  },
);

onLinux('a machine with no network takes the newest image that was loaded into it', async () => {
  const { images } = imagesOn({ conda: undefined, images: ['rabbitmq:4.1.3-management', 'rabbitmq:4.0-management'] });
  expect(await images.newestVersion()).toBe('4.1.3');
});

onLinux('a machine that can get nothing is told about the newest series', async () => {
  await expect(imagesOn({ conda: [] }).images.newestVersion()).rejects.toThrow(/RabbitMQ 4\.3 cannot be built here/);
});

onLinux('a refusal to install is no reason to run an older broker', async () => {
  const { images } = imagesOn({ debian: { sid: '4.3.6' }, images: [buildOf('4.2.5').ref] }, false);
  await expect(images.newestVersion()).rejects.toThrow(/installing was not allowed/);
});

test('only a series after the newest known one gets a note', () => {
  expect(['3.13.7', '4.3', '4.3.12'].map(unknownSeriesNote)).toEqual([undefined, undefined, undefined]);
  for (const version of ['4.4', '4.4.0', '5.0']) expect(unknownSeriesNote(version)).toContain(version);
});
