// moves.json, from which move.erl takes every name: what the plan believes of the cluster, and what each batch does.
import { z } from 'zod';
import type { FieldTable } from '../../../base/field-table.js';
import type { Audited } from '../../../definitions/audit.js';
import { without } from '../../../definitions/model/policies.js';
import type { WrittenPolicy } from '../../../definitions/read/definitions.js';
import { asDefinitions, type DefinitionLists } from '../../../definitions/topology/definitions.js';
import { idOf, type Named } from '../../../rabbitmq/resources.js';
import type { Refuse } from './admit.js';
import type { Batch } from './batches.js';
import { type Decided, isOpen, lineOf } from './decisions.js';
import { type CorrectedDefinitions, isSecretIn } from './definitions.js';
import { freeName } from './policies.js';
import { FILES } from './runbook.js';
import { isClassicByDefault } from './settings.js';

const named = z.object({ vhost: z.string(), name: z.string() });
const lists = z.record(z.string(), z.array(z.record(z.string(), z.json())));

const movesSchema = z.object({
  format: z.literal(1),
  /** No move begins while this has an entry. */
  undecided: z.array(z.string()).default([]),
  /** What the plan believes of the nodes' "default_queue_type". */
  isClassicByDefault: z.boolean().default(true),
  /** The queues under a policy that mirrors. With one copy, a queue has no mirror to lose. */
  mirrored: z.array(named.extend({ copies: z.number() })),
  links: z.array(named.extend({ kind: z.string() })),
  /** No export has these, so the operator adds them. */
  staticShovels: z.array(z.string()),
  /** They could be secrets, so no file of the plan has them, and the check does not miss them. */
  withheldArguments: z.array(z.string()),
  today: lists,
  /** The policies that there are once mirroring has ended. */
  corrected: lists,
  batches: z.array(
    z.object({
      vhost: z.string(),
      holding: z.string(),
      declare: lists,
      interim: lists,
      alsoHeld: z.array(z.string()),
      mustBeEmpty: z.array(z.string()),
      shovels: z.array(named),
    }),
  ),
});

export type MovesFile = z.output<typeof movesSchema>;

const nameOf = ({ vhost, name }: Named): Named => ({ vhost, name });

export function holdingVhost(number: number, { topology }: CorrectedDefinitions): string {
  return freeName(`migration-holding-${number}`, (name) => topology.vhosts.some((each) => each.name === name));
}

/** As much of the cluster as bears on the move of these queues. It is also what the way back declares. */
function todayOf({ broker, definitions }: Audited, moving: readonly Named[]): DefinitionLists {
  const [ids, vhosts] = [new Set(moving.map(idOf)), new Set(moving.map(({ vhost }) => vhost))];
  const isThere = ({ vhost }: { vhost: string }): boolean => vhosts.has(vhost);
  const keyOf = (policy: WrittenPolicy): string => policy.isOperator + idOf(policy);
  const unread = new Set(
    broker.hits.flatMap(({ id, vhost, name }) => (id === 'not-audited' ? idOf({ vhost: vhost ?? '', name }) : [])),
  );
  const written = new Set(definitions.policies.map(keyOf));
  return asDefinitions({
    queues: [...broker.queues.values()]
      .filter((queue) => isThere(queue) && !queue.refusal)
      .map((queue) => ({
        ...queue,
        arguments: without(
          queue.arguments,
          ids.has(idOf(queue))
            ? isSecretIn(queue.arguments)
            : (key) => !/^x-dead-letter-(exchange|routing-key)$/.test(key),
        ),
      })),
    exchanges: definitions.exchanges
      .filter((exchange) => isThere(exchange) && exchange.autoDelete)
      .map((exchange) => ({ ...exchange, arguments: without(exchange.arguments, isSecretIn(exchange.arguments)) })),
    bindings: broker.bindings.filter(({ vhost, destination: name, to }) =>
      to === 'queue' ? ids.has(idOf({ vhost, name })) : vhosts.has(vhost),
    ),
    // A default policy of rabbitmq.conf is only in the vhosts that were made after it, and then it is in the export.
    policies: [
      ...broker.policies.filter((policy) => written.has(keyOf(policy))),
      ...definitions.policies.filter((policy) => unread.has(idOf(policy))),
    ],
  });
}

/** `interim` has the interim policies of each batch. */
export function movesFileOf(
  audited: Audited,
  corrected: Decided,
  batches: readonly Batch[],
  interim: readonly (readonly WrittenPolicy[])[],
): MovesFile {
  const { broker, definitions } = audited;
  const { topology, policyChanges } = corrected;
  const moving = batches.flatMap(({ queues }) => queues);
  const secrets = moving.flatMap(({ arguments: args }) => Object.keys(args).filter(isSecretIn(args)));
  return {
    format: 1,
    undecided: corrected.decisions.filter(isOpen).map(lineOf),
    isClassicByDefault: isClassicByDefault(broker),
    staticShovels: [],
    batches: batches.map(({ number, vhost, queues, alsoHeld, mustBeEmpty, shovels }, index) => {
      const names = new Set(queues.map(({ name }) => name));
      // An auto-delete exchange goes with its last binding, and takes the bindings that lead to it along.
      const exchanges = topology.exchanges.filter((each) => each.vhost === vhost && each.autoDelete);
      const bindings = broker.bindings.filter(
        ({ vhost: its, destination, to }) =>
          its === vhost &&
          (to === 'queue' ? names.has(destination) : exchanges.some(({ name }) => name === destination)),
      );
      return {
        vhost,
        holding: holdingVhost(number, corrected),
        alsoHeld: alsoHeld.map(({ name }) => name),
        mustBeEmpty: mustBeEmpty.map(({ name }) => name),
        shovels: shovels.map(nameOf),
        declare: asDefinitions({
          ...{ exchanges, bindings },
          queues: topology.queues.filter((each) => each.vhost === vhost && names.has(each.name)),
        }),
        interim: asDefinitions({ policies: interim[index] ?? [] }),
      };
    }),
    mirrored: [...broker.queues.values()]
      .filter(
        ({ type, policy, operatorPolicy }) =>
          type === 'classic' && [policy, operatorPolicy].some((each) => each.policy?.definition['ha-mode']),
      )
      .map((queue) => ({ ...nameOf(queue), copies: queue.members })),
    links: definitions.links.map((link) => ({ kind: link.kind, ...nameOf(link) })),
    withheldArguments: [...new Set(secrets)],
    today: todayOf(audited, moving),
    corrected: asDefinitions({ policies: policyChanges.policies }),
  } as MovesFile;
}

export function readMovesFile(text: string, refuse: Refuse): MovesFile {
  try {
    return movesSchema.parse(JSON.parse(text));
  } catch {
    return refuse(`${FILES.moves} is not in the form that a plan gives it: write the plan again`);
  }
}

/**
 * The file for a rehearsal. The lab's cluster stands in for production, so it is what the checks compare with, and a
 * batch keeps the queues that it has. `admit` takes out of definitions what the lab does not declare.
 */
export function labMovesFile(
  file: MovesFile,
  lab: Audited,
  admit: (definitions: object) => Record<string, FieldTable[]>,
): MovesFile {
  const batches = file.batches.map((batch) => {
    const isInLab = (name: unknown): boolean => lab.broker.queues.has(idOf({ vhost: batch.vhost, name: String(name) }));
    const { queues = [], bindings = [], exchanges = [] } = admit(batch.declare);
    const declare = {
      queues: queues.filter(({ name }) => isInLab(name)),
      bindings: bindings.filter(({ destination, destination_type: to }) => to !== 'queue' || isInLab(destination)),
      exchanges,
    };
    return { ...batch, declare, interim: admit(batch.interim), alsoHeld: batch.alsoHeld.filter(isInLab) };
  });
  const moving = batches.flatMap(({ vhost, declare }) =>
    declare.queues.map(({ name }) => ({ vhost, name: String(name) })),
  );
  const mirrored = file.mirrored.filter((queue) => lab.broker.queues.has(idOf(queue)));
  // An open decision keeps the rehearsal from passing, and the run can still show other mistakes.
  return {
    ...file,
    undecided: [],
    batches,
    mirrored,
    today: todayOf(lab, moving),
    corrected: admit(file.corrected),
  } as MovesFile;
}
