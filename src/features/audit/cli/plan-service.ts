// The first look at a team's service, on one node that has the topology of a plan.
import { resolve } from 'node:path';
import { UsageError } from '../../../base/errors.js';
import { learn } from '../../../base/secrets/conceal.js';
import { rememberVariables } from '../../../base/secrets/hide.js';
import { Display } from '../../../cli/display.js';
import { Management } from '../../../cluster/management.js';
import type { Node } from '../../../cluster/node.js';
import { discover } from '../../../run/discover.js';
import { EarlyCluster } from '../../../run/early.js';
import { clusterRequestFor } from '../../../run/form.js';
import { openRuntime } from '../../../runtime/open.js';
import { milliseconds } from '../../../scenario/duration.js';
import { serviceSchema } from '../../../scenario/programs.js';
import { scenarioSchema } from '../../../scenario/schema.js';
import { feedingOf, serviceOf } from '../../../service/step.js';
import { definitionsOf, type Production } from '../migration/production.js';
import { type AskedService, type PlanService, serviceIn } from '../migration/service.js';
import type { RehearseFlags } from './rehearsal-run.js';

/** Refuses a bad option or file before anything starts. With queues in one vhost only, that is the service's. */
export function askedService(command: readonly string[], flags: RehearseFlags, production: Production): AskedService {
  const { patience = '20s', cwd = '.' } = flags;
  if (milliseconds(patience) < 1000) throw new UsageError('--patience: give at least 1s');
  const [only, ...others] = new Set(Object.values(production.queues).map(({ vhost }) => vhost));
  const vhost = flags.vhost ?? (others.length === 0 ? only : undefined);
  const step = { ...serviceOf(command, { ...flags, vhost }), cwd: resolve(cwd) };
  const asked = { step, within: patience, ...feedingOf(flags) };
  rememberVariables(process.env);
  learn({ service: step, sample: asked.sample, feed: asked.feed });
  return asked;
}

export async function lookAtService(
  asked: AskedService,
  production: Production,
  flags: RehearseFlags,
  signal: AbortSignal,
): Promise<PlanService> {
  const progress = new Display(signal, flags);
  const early = new EarlyCluster(await openRuntime(progress));
  try {
    const settings = { ...production.cluster, nodes: 1 };
    const steps = [{ service: { ...asked.step, via: 'all' } }];
    const outline = scenarioSchema.parse({ cluster: settings, queues: { unknown: {} }, steps });
    const scenario = { ...outline, name: 'first look', cluster: { ...outline.cluster, rabbitmq: settings.rabbitmq } };
    const cluster = await early.form(clusterRequestFor({ scenario, image: flags.image }, false), progress);
    const api = new Management(cluster.endpoint(cluster.nodes[0] as Node, 'management'), signal);
    // The shovels stay out, or they would take what the service publishes to where it may read it.
    const definitions = definitionsOf({ ...production, shovels: [] });
    for (const { name } of definitions.vhosts) await api.createVhost(String(name));
    await api.importDefinitions(JSON.stringify({ ...definitions, vhosts: [] }));
    const step = { number: 1, verb: 'service', as: undefined, args: serviceSchema.parse(asked.step) } as const;
    const service = serviceIn(production, await discover(cluster, step, asked, progress), asked);
    for (const note of service.notes) progress.note(note);
    return service;
  } finally {
    await early.remove();
  }
}
