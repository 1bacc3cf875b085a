import { randomInt } from 'node:crypto';
import { join, resolve } from 'node:path';
import { UsageError } from '../../../base/errors.js';
import { counted, listed, printable } from '../../../base/formatting.js';
import { createFile } from '../../../base/text-file.js';
import { EXIT } from '../../../cli/exit.js';
import type { RunFlags } from '../../../cli/live.js';
import { complain, print, printJson } from '../../../cli/output.js';
import { readLike } from '../../../definitions/like.js';
import { type Selected, select } from '../../../load/catalogue.js';
import { NEWEST_SERIES, requireRunnable, seriesOf } from '../../../rabbitmq/versions.js';
import { parseScenario } from '../../../scenario/parse.js';
import { episodesText } from '../../../scenario/write.js';
import { defaultOut, requireWritable } from '../../../store/folder.js';
import { OWN_VHOST } from '../action.js';
import { SOAK_ACTIONS, type SoakAction } from '../actions.js';
import { SOAK_FAULTS, type SoakFault, USUAL_FAULTS } from '../faults.js';
import { FEWEST_SOAKED_NODES, labTraffic, type Soak, soakScenario, swarm } from '../schedule.js';
import { trafficLike } from '../traffic.js';

interface SoakFlags extends RunFlags {
  readonly for?: number;
  readonly nodes?: number;
  readonly like?: string[];
  readonly pick?: string;
  readonly faults?: (SoakFault | 'all')[];
  readonly actions?: (SoakAction | 'all')[];
  readonly upgradeTo?: string;
  readonly tinyLogs?: true;
  readonly seeds?: number;
  readonly hunt?: number;
  readonly write?: string;
}

/** The queue that is not read fills four segment files each second. */
const LONGEST_TINY_MS = 3_600_000;

function clusterOf(flags: SoakFlags, ms: number): Pick<Soak, 'nodes' | 'cluster' | 'traffic'> {
  const { pick } = flags;
  if (flags.like === undefined && pick !== undefined)
    throw new UsageError('--pick chooses among the clusters of --like: give that too');
  if (flags.like === undefined) return { nodes: flags.nodes ?? FEWEST_SOAKED_NODES };
  const [asked] = flags.rabbitmq ?? [];
  const like = readLike(flags.like, { pick, rabbitmq: asked, nodes: flags.nodes });
  const { nodes } = like;
  if (nodes < FEWEST_SOAKED_NODES)
    throw new UsageError(
      `the files are for ${counted(nodes, 'node')}, and a soak needs ${FEWEST_SOAKED_NODES} or more: add --nodes`,
    );
  const rabbitmq = asked === undefined ? like.stated : undefined;
  requireRunnable([rabbitmq], listed(flags.like));
  const own = trafficLike(like, ms);
  complain(
    own
      ? printable(`The traffic goes through your own ${listed(Object.keys(own.queues))}`)
      : "No queue of yours is meant to keep every message for that long, so the traffic goes through the lab's own",
  );
  return {
    nodes,
    cluster: { ...(rabbitmq && { rabbitmq }), like: flags.like.map((each) => resolve(each)), ...(pick && { pick }) },
    traffic: own ?? labTraffic(nodes, flags.tinyLogs, OWN_VHOST),
  };
}

/** The kinds that were named, or else a few for each seed. */
function faultsOf({ faults: asked, like, upgradeTo }: SoakFlags): (seed: number) => readonly SoakFault[] {
  // A queue of yours may have one member, and an upgrade takes a second node down.
  const [conflict] = [...(like ? ['--like'] : []), ...(upgradeTo ? ['--upgrade-to'] : [])];
  if (conflict && asked?.includes('corrupt'))
    throw new UsageError(`corrupt needs every other copy to be whole, so it does not go with ${conflict}`);
  if (asked && !asked.includes('all')) return () => SOAK_FAULTS.filter((fault) => asked.includes(fault));
  const kinds = asked ? SOAK_FAULTS.filter((fault) => fault !== 'corrupt' || !conflict) : USUAL_FAULTS;
  return (seed) => swarm(seed, 'faults', kinds);
}

function actionsOf({ actions: asked = [] }: SoakFlags, seed: number): SoakAction[] {
  if (asked.includes('all')) return swarm(seed, 'actions', SOAK_ACTIONS);
  return SOAK_ACTIONS.filter((action) => asked.includes(action));
}

export async function soak(flags: SoakFlags): Promise<number> {
  const { seed = randomInt(1_000_000), out = defaultOut(), for: ms = 600_000, upgradeTo, tinyLogs, write } = flags;
  requireRunnable([upgradeTo], '--upgrade-to');
  if (tinyLogs && ms > LONGEST_TINY_MS)
    throw new UsageError('a soak with --tiny-logs lasts up to 1h: give a shorter --for, and --hunt for more of them');
  const faultsFor = faultsOf(flags);
  const versions = flags.rabbitmq ?? [NEWEST_SERIES];
  const isKnown = flags.like === undefined && (flags.image === undefined || flags.rabbitmq !== undefined);
  const hasKhepri = isKnown && versions.every((version) => seriesOf(version).stores[0] === 'khepri');
  const common = { ms, upgradeTo, hasTinyLogs: tinyLogs, hasKhepri, ...clusterOf(flags, ms) };
  const draw = (each: number): { file: string; said: string } => {
    const [faults, actions] = [faultsFor(each), actionsOf(flags, each)];
    const { head, episodes } = soakScenario({ ...common, seed: each, faults, actions });
    if (episodes.flat().length > 10_000)
      throw new UsageError('that takes more than the limit of 10000 steps: give a shorter --for');
    const text = episodesText(head, episodes);
    const file = write ?? join(out, `soak-${each}.yaml`);
    parseScenario(text, file);
    if (write === undefined) requireWritable(out);
    createFile(file, text);
    const kinds = `${counted(episodes.length - 1, 'fault')} from ${listed(faults)}${actions.length > 0 ? `, with ${listed(actions)}` : ''}`;
    return { file, said: printable(`The schedule of seed ${each} has ${kinds}, and is in ${file}`) };
  };

  if (flags.seeds !== undefined || flags.hunt !== undefined) {
    const next = (each: number): Selected => {
      const { file, said } = draw(each);
      complain(said);
      return { ...(select([file])[0] as Selected), seed: each };
    };
    const width = Math.ceil((flags.jobs ?? 1) / versions.length);
    return (await import('./hunt.js')).hunt(
      next,
      { seed, seeds: flags.seeds, ms: flags.hunt, width },
      { ...flags, out },
    );
  }
  const { file, said } = draw(seed);
  if (write === undefined) {
    complain(said);
    return (await import('../../../cli/live.js')).run([file], { ...flags, seed, out });
  }
  if (flags.json) printJson({ seed, file });
  else print(said);
  return EXIT.pass;
}
