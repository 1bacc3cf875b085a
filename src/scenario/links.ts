import { FAULTS, targetsOf } from './faults.js';
import type { Path } from './problems.js';
import type { References } from './references.js';
import { nodesOf } from './sites.js';
import type { FaultStep } from './steps.js';
import type { Target } from './values.js';

/** The nodes of a target, if the file alone decides them. */
function fixedNodes(refs: References, target: Target): readonly string[] | undefined {
  if (Array.isArray(target)) {
    if (target.includes('all')) return refs.nodes;
    return target.every((name) => refs.nodes.includes(name)) ? target : undefined;
  }
  if ('site' in target) return refs.scenario.cluster.secondSite && nodesOf(refs.scenario.cluster, target.site);
  if ('zone' in target) {
    const nodes = target.zone.flatMap((zone) => refs.scenario.cluster.zones?.[zone] ?? []);
    return nodes.length > 0 ? nodes : undefined;
  }
  const spared = 'except' in target ? fixedNodes(refs, target.except) : undefined;
  return spared && refs.nodes.filter((node) => !spared.includes(node));
}

function flawInGroups(refs: References, targets: readonly Target[]): string | undefined {
  const groups = targets.map((target) => fixedNodes(refs, target) ?? []);
  const twice = groups.flat().find((node, index, all) => all.indexOf(node) !== index);
  if (twice) return `${twice} is in two groups: remove it from one`;
  const isOneSided = groups.some((group) => group.length === refs.nodes.length);
  return isOneSided ? 'every node is on the same side: leave some out' : undefined;
}

function flawInEnds(refs: References, ends: readonly Target[]): string | undefined {
  const nodes = ends.map((target) => fixedNodes(refs, target));
  const isLoop = !nodes.includes(undefined) && new Set(nodes.flat()).size < 2;
  return isLoop ? 'a link needs two nodes: name another in "from" or "to"' : undefined;
}

function flawIn(refs: References, { verb, args }: FaultStep): string | undefined {
  const { links } = FAULTS[verb];
  if (links === undefined) return undefined;
  if (refs.nodes.length === 1) return 'a single node has no peers: raise "cluster.nodes", or use "cutClients"';
  const targets = targetsOf(verb, args).map(({ target }) => target);
  if (links === 'between') return flawInEnds(refs, targets);
  return links === 'around' ? flawInGroups(refs, targets) : undefined;
}

/** Refuses a network fault that could hit no link, before a cluster is started for it. */
export function checkLinks(refs: References, path: Path, step: FaultStep): void {
  const flaw = flawIn(refs, step);
  if (flaw) refs.refuse(path, flaw, true);
}
