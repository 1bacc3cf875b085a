import { dirname, join } from 'node:path';
import type { Node } from '../cluster/node.js';
import { isBalancer, resolve } from '../cluster/targets.js';
import { BALANCER } from '../scenario/endpoint.js';
import { EVERY_STATE } from '../scenario/faults.js';
import type { StepOf } from '../scenario/steps.js';
import type { Surroundings } from '../workload/external-client.js';
import type { StepContext } from './context.js';

/** What a user's own program is told, and where its files go. */
export async function surroundingsOf(
  context: StepContext,
  { verb, number, args }: StepOf<'client'> | StepOf<'service'>,
): Promise<Surroundings> {
  const { cluster, labels, scratch } = context;
  const { to = [], from = [], via = [verb === 'client' ? 'all' : BALANCER] } = args;
  const [queue] = labels.select(...to, ...[from].flat());
  const nodes = isBalancer(cluster, via) ? undefined : await resolve(context, via, EVERY_STATE);
  return {
    endpoints: nodes?.map((node) => cluster.endpoint(node)) ?? [cluster.balancerEndpoint],
    management: cluster.endpoint((nodes ?? cluster.nodes)[0] as Node, 'management'),
    others: (nodes ?? cluster.nodes).map((node) => cluster.urls(node)),
    vhost: ('vhost' in args && args.vhost) || (queue?.vhost ?? '/'),
    queue: queue?.name ?? '',
    state: join(scratch, `${verb}-${number}`),
    log: join(dirname(scratch), `${verb}-${number}.log`),
  };
}
