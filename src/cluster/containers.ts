import { createWriteStream } from 'node:fs';
import { posix } from 'node:path';
import { pipeline } from 'node:stream/promises';
import type Docker from 'dockerode';
import { ask } from '../engine/engine.js';
import { DATA_FOLDER, type Node } from './node.js';

const OWN_VARIABLE = /^(QUORUM_LAB_\w+|RABBITMQ_(FEATURE_FLAGS|SCHEDULER_BIND_TYPE))=/;
const COPY_MS = 600_000;

/** What Compose made, kept so that a node can be made again after it was destroyed. */
interface Blueprint {
  readonly broker: Docker.ContainerInspectInfo;
  readonly volume: Docker.VolumeInspectInfo;
}

const blueprints = new WeakMap<Node, Blueprint>();

async function blueprintOf(node: Node): Promise<Blueprint> {
  const blueprint = blueprints.get(node) ?? {
    broker: await ask(`inspect ${node.name}`, node.broker.inspect()),
    volume: await ask(`inspect ${node.volume}`, node.docker.getVolume(node.volume).inspect()),
  };
  blueprints.set(node, blueprint);
  return blueprint;
}

async function removeBroker(node: Node): Promise<void> {
  await blueprintOf(node);
  await node.settleLog();
  await ask(`remove ${node.name}`, node.broker.remove());
}

/** Kills the broker if it runs, and removes its container and its volume. The host stays, so the name still resolves. */
export async function destroy(node: Node): Promise<string> {
  if (node.state !== 'down') await node.kill();
  await removeBroker(node);
  await ask(`remove ${node.volume}`, node.docker.getVolume(node.volume).remove());
  node.state = 'destroyed';
  return 'container and volume removed';
}

export interface Changes {
  readonly volume: 'keep' | 'new';
  readonly hostname?: string | undefined;
  /** It stays the node's image from then on. */
  readonly image?: string;
}

/** Gives a node that is down or destroyed a new container, with the old one's labels, and leaves it down. */
export async function rebuild(node: Node, changes: Changes): Promise<void> {
  const { broker, volume } = await blueprintOf(node);
  if (node.state === 'down') await (changes.volume === 'new' ? destroy(node) : removeBroker(node));
  if (node.state === 'destroyed') {
    await ask(`create ${node.volume}`, node.docker.createVolume({ Name: volume.Name, Labels: volume.Labels }));
  }
  if (changes.hostname !== undefined) await rename(node, changes.hostname);
  if (changes.image !== undefined) broker.Config.Image = changes.image;
  const { Image, Env, Entrypoint, Labels } = broker.Config;
  const options: Docker.ContainerCreateOptions = {
    name: broker.Name.slice(1),
    Image,
    Env: Env.filter((variable) => OWN_VARIABLE.test(variable)),
    Entrypoint,
    Labels,
    HostConfig: { ...broker.HostConfig, NetworkMode: `container:${node.host.id}` },
  };
  node.broker = await ask(`create ${node.name}`, node.docker.createContainer(options));
  node.state = 'down';
}

/** A broker takes its host name from the host container, so that is made again, on the same ports. */
async function rename(node: Node, hostname: string): Promise<void> {
  const { Name, Config, HostConfig, NetworkSettings } = await ask(`inspect ${node.name}'s host`, node.host.inspect());
  await ask(`remove ${node.name}'s host`, node.host.remove({ force: true }));
  const options: Docker.ContainerCreateOptions = {
    ...Config,
    name: Name.slice(1),
    Hostname: hostname,
    HostConfig: { ...HostConfig, PortBindings: NetworkSettings.Ports },
  };
  node.host = await ask(`create ${node.name}'s host`, node.docker.createContainer(options));
  await ask(`start ${node.name}'s host`, node.host.start());
  node.hostname = hostname;
}

export async function saveVolume(node: Node, file: string): Promise<void> {
  const archive = await ask(`read ${node.volume}`, node.broker.getArchive({ path: DATA_FOLDER }));
  await ask(`copy ${node.volume}`, pipeline(archive, createWriteStream(file, { mode: 0o600 })), COPY_MS);
}

/** Replaces the volume of a node that is down or destroyed with the copy. */
export async function restoreVolume(node: Node, file: string): Promise<void> {
  await rebuild(node, { volume: 'new' });
  await ask(`restore ${node.volume}`, node.broker.putArchive(file, { path: posix.dirname(DATA_FOLDER) }), COPY_MS);
}
