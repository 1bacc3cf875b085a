import { counted, listed } from '../../base/formatting.js';
import { officialRef } from '../../rabbitmq/versions.js';
import { MAX_NODES } from '../../scenario/values.js';
import type { Diagnosis } from '../runtime.js';
import { findProgram, missingPackages } from '../set-up.js';
import { buildOf } from './broker-build.js';
import { COMPOSE_ADVICE, canInstallCompose, findCompose } from './compose-program.js';
import { clientFor, searchForEngine, silenceOf } from './endpoint.js';
import { factsOf, obstacleToPrivateEngine } from './engine.js';
import { findImage } from './image-store.js';
import { ENGINE_PACKAGES, privateEndpoint } from './private-engine.js';

/** A node's memory alarm is set at 1 GB. */
const BYTES_PER_NODE = 1e9;

/** Says what a run would find and do. It starts, installs and removes nothing. */
export async function diagnoseDocker(versions: readonly string[]): Promise<Diagnosis[]> {
  const found: Diagnosis[] = [];
  const say = (topic: string, status: Diagnosis['status'], detail: string): number =>
    found.push({ topic, status, detail });

  const search = await searchForEngine();
  const obstacle = search.found ? undefined : await obstacleToPrivateEngine(search);
  const isPrivate = !search.found || search.found.host === privateEndpoint().host;
  const privateAnswers = !search.found && !obstacle && (await silenceOf(privateEndpoint())) === undefined;
  const endpoint = privateAnswers ? privateEndpoint() : search.found;
  const docker = endpoint && clientFor(endpoint);
  const facts = docker && (await factsOf(docker));

  const tried = ['No Docker engine answers. Tried:', ...search.tried.map((line) => `  ${line}`)];
  if (facts && facts.osType !== 'linux')
    say('engine', 'problem', `It runs ${facts.osType} containers: switch it to Linux.`);
  else if (facts) say('engine', 'ok', `Docker ${facts.version} at ${endpoint.host} (${endpoint.source})`);
  else if (obstacle) say('engine', 'problem', [...tried, obstacle].join('\n'));
  else {
    const packages = missingPackages(ENGINE_PACKAGES);
    const install = packages.length > 0 ? `install Debian's ${listed(packages)}, then ` : '';
    say('engine', 'pending', [...tried, `A run will ${install}start a private engine with no route out.`].join('\n'));
  }

  const compose = await findCompose();
  if (compose) say('compose', 'ok', `${compose.command.join(' ')}, version ${compose.version}`);
  else if (canInstallCompose()) say('compose', 'pending', 'Not found. A run will fetch it from conda-forge.');
  else say('compose', 'problem', `Not found: ${COMPOSE_ADVICE}.`);
  if (obstacle) return found;

  for (const [index, version] of versions.entries()) {
    const topic = `rabbitmq ${version}`;
    const { ref, origin, maker } = buildOf(version);
    if (docker && (await findImage({ docker }, officialRef(version)))) say(topic, 'ok', officialRef(version));
    else if (docker && (await findImage({ docker }, ref))) say(topic, 'ok', `built from ${maker}'s RabbitMQ`);
    else if (!isPrivate)
      say(topic, 'pending', `A run will pull ${officialRef(version)}, or build it if no registry answers.`);
    else if (origin === 'debian' || findProgram('micromamba'))
      say(topic, 'pending', `A run will build it from ${maker}'s RabbitMQ.`);
    else
      say(
        topic,
        index === 0 ? 'problem' : 'pending',
        'With no registry it comes from conda-forge: put micromamba on the PATH.',
      );
  }

  if (facts) {
    const nodes = Math.min(MAX_NODES, Math.max(1, Math.floor(facts.memoryBytes / BYTES_PER_NODE)));
    const beyond = nodes < MAX_NODES ? ` Larger ones may run out of memory: give the engine 1 GB a node.` : '';
    const size = `${counted(facts.cpus, 'CPU')} and ${(facts.memoryBytes / 1e9).toFixed(1)} GB`;
    say('can run', 'ok', `Clusters of up to ${counted(nodes, 'node')}, on ${size}.${beyond}`);
  }
  if (facts?.isRootless) say('cannot run', 'ok', 'Power cuts and full disks: a rootless engine has no loop devices.');
  else if (facts)
    say(
      'may run',
      'ok',
      'Network faults need nftables, link delay /dev/net/tun, and power cuts and full disks loop devices. A run tries them, and skips what it cannot do.',
    );
  if (isPrivate)
    say('cannot run', 'ok', 'An --image that has not been loaded into it: a private engine reaches no registry.');
  return found;
}
