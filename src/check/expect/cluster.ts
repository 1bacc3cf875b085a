import { listed, timeSpan } from '../../base/formatting.js';
import { isVersion } from '../../rabbitmq/versions.js';
import type { ExpectationOf } from '../../scenario/expectations.js';
import { fail, inconclusive, pass } from '../verdict.js';
import type { Assessment } from './assessment.js';
import type { Context } from './context.js';
import { byDeadline } from './deadline.js';
import { objectionTo } from './whole.js';

export function cluster(it: ExpectationOf<'cluster'>, context: Context): Assessment {
  const nodes = [...context.record.timeline.states].filter(([, state]) => state !== 'destroyed').map(([node]) => node);
  return byDeadline('views', it.within, context, ({ views, silent = [] }, elapsed) => {
    const unheard = inconclusive(`${listed(silent)} did not say in time whether the cluster is whole.`, { views });
    const partitioned = nodes.filter((node) => (views[node]?.partitionedFrom.length ?? 0) > 0);
    const split = partitioned.map(
      (node) => `${node} is partitioned from ${listed(views[node]?.partitionedFrom ?? [])}`,
    );
    if (it.cluster === 'split') {
      if (split.length > 0) return pass(`The cluster is split: ${split.join('; ')}.`, { views });
      return silent.length > 0 ? unheard : fail('No node reports a partition.', { views });
    }
    const flaws = nodes.flatMap((node) => {
      const view = views[node];
      if (!view) return silent.includes(node) ? [] : [`${node} is not serving`];
      const unseen = nodes.filter((other) => !view.sees.includes(other));
      return [
        ...(unseen.length > 0 ? [`${node} does not see ${listed(unseen)}`] : []),
        ...(view.suspects?.length ? [`${node}'s failure detector suspects ${listed(view.suspects)}`] : []),
        ...(it.rabbitmq !== undefined && !isVersion(view.rabbitmq, it.rabbitmq)
          ? [`${node} runs ${view.rabbitmq}`]
          : []),
        ...(it.metadataStore !== undefined && view.metadataStore !== it.metadataStore
          ? [`${node} is on ${view.metadataStore}`]
          : []),
      ];
    });
    const wanted = `whole${it.rabbitmq ? ` on RabbitMQ ${it.rabbitmq}` : ''}${it.metadataStore ? ` with ${it.metadataStore}` : ''}`;
    if (flaws.length + split.length > 0)
      return fail(`The cluster is not ${wanted}: ${[...flaws, ...split].join('; ')}.`, { views });
    if (silent.length > 0) return unheard;
    const unread = nodes.filter((node) => views[node]?.suspects === null);
    if (unread.length > 0)
      return inconclusive(`The failure detector of ${listed(unread)} could not be read.`, { views });
    const objection = objectionTo(context, `The cluster is not ${wanted}.`, ({ isDeliberate }) => !isDeliberate);
    return objection ?? pass(`The cluster is ${wanted}, after ${timeSpan(elapsed)}.`, { views });
  });
}

export function healthChecks(it: ExpectationOf<'health'>, context: Context): Assessment {
  return byDeadline('health', it.within, context, ({ answers }) => {
    if (answers.length === 0) return inconclusive('No running node was asked for its health.');
    const wrong = answers
      .filter(({ isOk }) => isOk !== (it.is === 'green'))
      .map(({ node, check }) => `${check} on ${node}`);
    if (wrong.length > 0) return fail(`Not ${it.is}: the health check ${listed(wrong)}.`, { answers });
    const nodes = listed([...new Set(answers.map(({ node }) => node))]);
    const checks = it.health.length === 1 ? `check ${listed(it.health)} is` : `checks ${listed(it.health)} are`;
    return pass(`The health ${checks} ${it.is} on ${nodes}.`, { answers });
  });
}
