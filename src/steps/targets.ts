import type { Node } from '../cluster/node.js';
import { EnvironmentError } from '../errors.js';
import type { NodeState } from '../history/events.js';
import type { Target } from '../scenario/values.js';
import { waitFor } from '../wait.js';
import { listed } from '../words.js';
import type { Lab } from './lab.js';
import { survey } from './survey.js';

export const EVERY_STATE: readonly NodeState[] = ['running', 'paused', 'down', 'destroyed'];

const ELECTION_MS = 15_000;

/**
 * The nodes that a target means right now, a list's in its own order. `all`, `down`, `zone` and `except` take those that are in one of `states`. A node that is
 * named, and in another state, is an error, as is a target that matches nothing.
 */
export async function resolve(lab: Lab, target: Target, states: readonly NodeState[]): Promise<Node[]> {
  const { cluster } = lab;
  const fitting = cluster.nodes.filter(({ state }) => states.includes(state));
  const expand = (word: string): readonly string[] => {
    if (word === 'all') return fitting.map(({ name }) => name);
    if (word === 'down') return fitting.filter(({ state }) => state !== 'running').map(({ name }) => name);
    return lab.namedNodes.get(word) ?? [word];
  };
  const fittingAmong = (isMeant: (node: Node) => boolean): string[] => fitting.filter(isMeant).map(({ name }) => name);
  let names: readonly string[];
  if (Array.isArray(target)) names = target.flatMap(expand);
  else if ('zone' in target) {
    const inZones = target.zone.flatMap((zone) => lab.scenario.cluster.zones?.[zone] ?? []);
    names = fittingAmong(({ name }) => inZones.includes(name));
  } else if ('except' in target) {
    const spared = await resolve(lab, target.except, EVERY_STATE);
    names = fittingAmong((node) => !spared.includes(node));
  } else names = (await byRole(lab, target)).sort();
  const nodes = [...new Set(names)].map((name) => cluster.node(name));
  const misfit = nodes.find((node) => !fitting.includes(node));
  if (misfit)
    throw new EnvironmentError(
      `${misfit.name} is ${misfit.state}, and this needs a node that is ${listed(states, 'or')}`,
    );
  if (nodes.length === 0) throw new EnvironmentError(`the target matches no node that is ${listed(states, 'or')}`);
  return nodes;
}

/** Leadership is read afresh each time: it can move with no fault at all. */
async function byRole(lab: Lab, target: { leader: string } | { follower: string }): Promise<string[]> {
  const key = 'leader' in target ? target.leader : target.follower;
  const queues = lab.labels.select(key);
  const find = async (): Promise<string[] | undefined> => {
    const { queues: seen } = await survey(lab);
    const sightings = queues.map(({ label }) => seen.get(label));
    const leaders = sightings.flatMap((sighting) => sighting?.leader ?? []);
    const isLed = leaders.length === queues.length;
    if ('leader' in target) return isLed ? leaders : undefined;
    const members = sightings[0]?.members ?? [];
    const live = lab.cluster.running.map(({ name }) => name).filter((name) => members.includes(name));
    // While a majority runs and none leads, an election is under way, and any of them may be about to win it.
    if (!isLed && live.length > members.length / 2) return undefined;
    const followers = live.filter((name) => !leaders.includes(name));
    return followers.length === 0 ? [] : [followers[lab.choose(0, followers.length - 1)] as string];
  };
  return waitFor(find, { what: `leader of ${key}`, ms: ELECTION_MS, every: 200, signal: lab.signal });
}

export async function anyRunning(lab: Lab): Promise<Node> {
  const nodes = await resolve(lab, ['all'], ['running']);
  return nodes.find(({ isReady }) => isReady) ?? (nodes[0] as Node);
}
