// What a runbook does about the topology operator, which would declare the old queues and policies again.
import { z } from 'zod';
import { counted } from '../../../../base/formatting.js';
import { grouped } from '../../../../base/grouped.js';
import type { Audited } from '../../../../definitions/audit.js';
import type { TopologyResource } from '../../../../definitions/read/parts.js';
import { idOf } from '../../../../rabbitmq/resources.js';
import type { CorrectedDefinitions } from '../definitions.js';
import type { Command, Stage } from '../runbook.js';
import { kubectl, type Site, TOPOLOGY_OPERATOR } from './site.js';

export const QUEUES = 'queues.rabbitmq.com';
export const RETAINS = '--for=jsonpath={.spec.deletionPolicy}=retain';
const OPERATORS_NAMESPACE = 'rabbitmq-system';

const listSchema = z.object({
  kind: z.literal('List'),
  items: z.array(z.object({ kind: z.enum(['Queue', 'Policy', 'OperatorPolicy']) })),
});

/** Whether a file has only what a plan applies, in the form in which it writes that. */
export function isTopologyList(text: string): boolean {
  try {
    return listSchema.safeParse(JSON.parse(text)).success;
  } catch {
    return false;
  }
}

export function scaleTopologyOperator(replicas: 0 | 1): Command[] {
  const wait =
    replicas === 0
      ? ['wait', 'pod', '-l', 'app.kubernetes.io/name=messaging-topology-operator', '--for=delete', '--timeout=5m']
      : ['rollout', 'status', TOPOLOGY_OPERATOR, '--timeout=5m'];
  return [['scale', TOPOLOGY_OPERATOR, `--replicas=${replicas}`], wait].map((words) =>
    kubectl(OPERATORS_NAMESPACE, ...words),
  );
}

export class Topology {
  /** The resources that the commands create, by the name of their file. */
  readonly files: Record<string, object> = {};
  readonly #deleted = new Set<TopologyResource>();

  constructor(
    private readonly site: Site,
    private readonly audited: Audited,
  ) {}

  #namespace({ namespace }: TopologyResource): string | undefined {
    return namespace ?? this.site.namespace;
  }

  #create(resources: readonly (readonly [TopologyResource, object])[], stem: string): Command {
    const file = `${stem}-${Object.keys(this.files).length + 1}.json`;
    const items = resources.map(([resource, spec]) => ({
      ...{ apiVersion: 'rabbitmq.com/v1beta1', kind: resource.kind },
      metadata: { name: resource.name, namespace: this.#namespace(resource) },
      spec: { ...resource.declares, ...spec, rabbitmqClusterReference: resource.reference },
    }));
    this.files[file] = { apiVersion: 'v1', kind: 'List', items };
    return kubectl(undefined, 'apply', '-f', file);
  }

  /** What keeps a policy's resource in step with this command, if it is one that sets or clears such a policy. */
  forPolicy([, subcommand = '', ...words]: readonly string[]): Command[] {
    const [, verb, operator] = /^(set|clear)_(operator_)?policy$/.exec(subcommand) ?? [];
    if (!verb) return [];
    const option = (name: string): string =>
      words.find((word) => word.startsWith(`--${name}=`))?.slice(name.length + 3) ?? '';
    const [name = '', pattern = '', definition = ''] = words.slice(verb === 'set' ? -3 : -1);
    const [kind, plural] = operator ? ['OperatorPolicy', 'operatorpolicies'] : ['Policy', 'policies'];
    const id = idOf({ vhost: option('vhost'), name });
    const resource = this.audited.resources.find((each) => each.kind === kind && idOf(each.declares) === id);
    if (!resource) return [];
    const on = (action: string, ...more: string[]): Command[] => [
      kubectl(this.#namespace(resource), action, `${plural}.rabbitmq.com`, resource.name, ...more),
    ];
    if (verb === 'clear') {
      this.#deleted.add(resource);
      return on('delete', '--ignore-not-found');
    }
    const spec = {
      pattern,
      applyTo: option('apply-to'),
      priority: Number(option('priority')),
      definition: JSON.parse(definition),
    };
    if (this.#deleted.has(resource)) return [this.#create([[resource, spec]], 'policy')];
    // A merge would keep the keys that are to go.
    const patch = Object.entries(spec).map(([key, value]) => ({ op: 'add', path: `/spec/${key}`, value }));
    return on('patch', '--type=json', '-p', JSON.stringify(patch));
  }

  /** The operator refuses to change a Queue's type, so the resource of a queue that moves is deleted and made anew. */
  queueStages({ sorted }: CorrectedDefinitions): { release: Stage; adopt: Stage } | undefined {
    const moved = new Map(sorted.flatMap((each) => (each.moves ? [[idOf(each.queue), each.arguments ?? {}]] : [])));
    const resources = this.audited.resources.filter(
      ({ kind, declares }) => kind === 'Queue' && moved.has(idOf(declares)),
    );
    if (resources.length === 0) return undefined;
    const each = (verb: string, ...more: string[]): Command[] =>
      [...grouped(resources, (resource) => this.#namespace(resource) ?? '')].map(([namespace, alike]) =>
        kubectl(namespace, verb, QUEUES, ...alike.map(({ name }) => name), ...more),
      );
    const corrected = resources.map((resource) => {
      const { 'x-queue-type': _, ...args } = moved.get(idOf(resource.declares)) ?? {};
      return [
        resource,
        { type: 'quorum', durable: true, ...(Object.keys(args).length > 0 && { arguments: args }) },
      ] as const;
    });
    const count = counted(resources.length, 'Queue resource');
    return {
      release: {
        title: 'Take the queues from the topology operator',
        parts: [
          {
            text: `The operator refuses to change the type of a Queue, and would declare a classic queue again. So delete ${count}, and keep the queues. First tell the operator to keep them, which it can from version 1.17 on.`,
            actions: each('patch', '--type=merge', '-p', '{"spec":{"deletionPolicy":"retain"}}'),
          },
          {
            text: 'Check that it has taken that. If this fails, stop and upgrade the operator: it would delete each queue with its messages.',
            actions: each('wait', RETAINS, '--timeout=10s'),
          },
          { text: 'Delete the resources.', actions: each('delete') },
        ],
        wayBack: 'It needs none, since the broker does not change. Your own manifests make the resources again.',
      },
      adopt: {
        title: 'Give the queues back to the topology operator',
        parts: [
          {
            text: 'Make the Queue resources anew, as quorum queues. Change your own manifests to match, also those of the policies, before anything applies them again.',
            actions: [this.#create(corrected, 'queues')],
          },
        ],
        wayBack: 'It needs none, since the broker does not change.',
      },
    };
  }
}
