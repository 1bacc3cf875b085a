import { createWriteStream, existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { execa } from 'execa';
import { parse, stringify } from 'yaml';
import { packagePath } from '../../src/base/package.js';
import { Images } from '../../src/runtime/docker/images.js';
import { findProgram, isDebianRoot } from '../../src/runtime/set-up.js';
import { docker, hostImage } from './lab.js';

export const canHaveKubernetes = isDebianRoot() && findProgram('micromamba') !== undefined;
export const HOST_IMAGE = 'quorum-lab-test/host:latest';
export const BROKER_IMAGE = `quorum-lab-test/rabbitmq:${process.env.LAB_TEST_DEFAULT}`;

function cluster(...args) {
  return execa(packagePath('tests', 'kubernetes', 'cluster.sh'), args);
}

export async function kubectl(...args) {
  return (await cluster('kubectl', ...args)).stdout;
}

/** Starts the private Kubernetes. Its kubeconfig has the contexts `lab`, `least` and `nowhere`. */
export async function startKubernetes() {
  const folder = mkdtempSync(join(tmpdir(), 'quorum-lab-kubernetes-'));
  const broker = await new Images({ docker, isPrivate: true }, { note: () => {} }).broker(process.env.LAB_TEST_DEFAULT);
  for (const [name, ref] of [
    [HOST_IMAGE, await hostImage()],
    [BROKER_IMAGE, broker.ref],
  ]) {
    const [repo, tag] = name.split(':');
    await docker.getImage(ref).tag({ repo, tag });
  }
  const options = {
    path: '/images/get?',
    method: 'GET',
    options: { names: [HOST_IMAGE, BROKER_IMAGE] },
    isStream: true,
    statusCodes: { 200: true },
  };
  const archive = await new Promise((resolve, reject) =>
    docker.modem.dial(options, (error, stream) => (error ? reject(error) : resolve(stream))),
  );
  await pipeline(archive, createWriteStream(join(folder, 'images.tar')));
  const admin = (await cluster('kubeconfig')).stdout;
  const wasUp = existsSync(admin) && (await kubectl('get', 'nodes').then(Boolean, () => false));
  await cluster('load', join(folder, 'images.tar'));
  await kubectl('apply', '-f', packagePath('examples', 'kubernetes-rbac.yaml'));

  const config = parse(readFileSync(admin, 'utf8'));
  config.users.push({
    name: 'least',
    user: { token: await kubectl('-n', 'quorum-lab', 'create', 'token', 'quorum-lab') },
  });
  config.clusters.push({ name: 'nowhere', cluster: { server: 'https://127.0.0.1:1' } });
  config.contexts.push(
    { name: 'least', context: { cluster: 'lab', user: 'least' } },
    { name: 'nowhere', context: { cluster: 'nowhere', user: 'least' } },
  );
  writeFileSync(join(folder, 'config'), stringify(config));
  const stop = async () => {
    if (!wasUp) await cluster('stop');
    rmSync(folder, { recursive: true });
  };
  return { kubeconfig: join(folder, 'config'), stop };
}
