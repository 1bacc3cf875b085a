import { randomInt } from 'node:crypto';
import { join, resolve } from 'node:path';
import { UsageError } from '../../../base/errors.js';
import { counted, listed, printable } from '../../../base/formatting.js';
import { createFile } from '../../../base/text-file.js';
import { EXIT } from '../../../cli/exit.js';
import type { RunFlags } from '../../../cli/live.js';
import { complain, print, printJson } from '../../../cli/output.js';
import { readLike } from '../../../definitions/like.js';
import { requireRunnable } from '../../../rabbitmq/versions.js';
import { parseScenario } from '../../../scenario/parse.js';
import { episodesText } from '../../../scenario/write.js';
import { defaultOut, requireWritable } from '../../../store/folder.js';
import { SOAK_ACTIONS, type SoakAction } from '../actions.js';
import { FEWEST_SOAKED_NODES, labTraffic, SOAK_FAULTS, type Soak, type SoakFault, soakScenario } from '../schedule.js';
import { trafficLike } from '../traffic.js';

interface SoakFlags extends RunFlags {
  readonly for?: number;
  readonly nodes?: number;
  readonly like?: string[];
  readonly pick?: string;
  readonly faults?: SoakFault[];
  readonly actions?: (SoakAction | 'all')[];
  readonly upgradeTo?: string;
  readonly write?: string;
}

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
    traffic: own ?? labTraffic(nodes, 'quorum-lab-soak'),
  };
}

export async function soak(flags: SoakFlags): Promise<number> {
  const { seed = randomInt(1_000_000), out = defaultOut(), for: ms = 600_000, faults = SOAK_FAULTS } = flags;
  const { upgradeTo } = flags;
  const actions = flags.actions?.flatMap((action) => (action === 'all' ? SOAK_ACTIONS : action));
  requireRunnable([upgradeTo], '--upgrade-to');
  const { head, episodes } = soakScenario({ seed, ms, faults, actions, upgradeTo, ...clusterOf(flags, ms) });
  if (episodes.flat().length > 10_000)
    throw new UsageError('that takes more than the limit of 10000 steps: give a shorter --for');
  const text = episodesText(head, episodes);
  const file = flags.write ?? join(out, `soak-${seed}.yaml`);
  parseScenario(text, file);
  if (flags.write === undefined) requireWritable(out);
  createFile(file, text);
  const said = printable(`The schedule of seed ${seed} has ${episodes.length - 1} faults, and is in ${file}`);
  if (flags.write === undefined) {
    complain(said);
    return (await import('../../../cli/live.js')).run([file], { ...flags, seed, out });
  }
  if (flags.json) printJson({ seed, file });
  else print(said);
  return EXIT.pass;
}
