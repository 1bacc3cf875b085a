// The stages that make quorum queues of the mirrored queues, a batch at a time. A queue cannot change its type or its
// name, so its messages wait in another queue while it is deleted and declared again. assets/move.erl does the work.
import { counted, listed } from '../../../base/formatting.js';
import type { Audited } from '../../../definitions/audit.js';
import type { WrittenPolicy } from '../../../definitions/read/definitions.js';
import type { Named } from '../../../rabbitmq/resources.js';
import { type Batch, batchesOf } from './batches.js';
import type { Decided } from './decisions.js';
import { moveCommand } from './erlang.js';
import { checkOfExpiry } from './expiry.js';
import { interimPolicies } from './interim.js';
import { holdingVhost, type MovesFile, movesFileOf } from './moves-file.js';
import { policyCommands } from './policies.js';
import { FILES, type Paragraph, type Part, type Stage } from './runbook.js';

export interface Moves {
  readonly stages: readonly Stage[];
  /** They are in force from a queue's move until mirroring ends. */
  readonly interim: readonly WrittenPolicy[];
  readonly file: MovesFile;
}

/** For the first stage. */
export const CHECK: Part = {
  text: `Compare the cluster with the plan. This compiles ${FILES.moveProgram} and runs it in the broker, with the names in ${FILES.moves}. It changes nothing, and lists the clients, shovels and federation links that are at work. It fails, and names the cause, if the cluster has a mirrored queue, a shovel or an upstream that the plan does not know, or if a queue that moves has other bindings, arguments or policies. It also fails for a mirror that is not in sync, too little disk for the backlog, and a consumer that a quorum queue would refuse.`,
  actions: [moveCommand('check', 'all')],
};

/** For the stage that ends mirroring. */
export const VERIFY: Part = {
  text: 'Check that every batch has moved, and that no queue which the plan does not know would lose its mirrors.',
  actions: [moveCommand('verify', 'all')],
};

const namesOf = (things: readonly Named[]): string => things.map(({ name }) => name).join(', ');
const sentences = (...all: (string | false)[]): string => all.filter((each) => each !== false).join(' ');
const filled = <T extends Paragraph>(parts: readonly T[]): T[] => parts.filter(({ actions }) => actions.length > 0);

function partsOf(batch: Batch, interim: readonly WrittenPolicy[], holding: string, audited: Audited): Part[] {
  const { number, vhost, queues, alsoHeld, mustBeEmpty, shovels } = batch;
  const everyQueue = [...audited.broker.queues.values()].filter((queue) => queue.vhost === vhost && !queue.refusal);
  const stop: Paragraph = {
    text: sentences(
      `Stop every application that connects to the vhost ${vhost}, and no other. That includes those of other queues, since any client can publish to any queue of its vhost. Stop the publishers first: the less there is left in the queues, the less there is to move.`,
      mustBeEmpty.length > 0 &&
        `Let these queues run empty, since they may not outlast the move, and what expires in them goes to a queue that will be missing for a while: ${namesOf(mustBeEmpty)}.`,
    ),
    actions: [{ kind: 'stop', vhost }],
  };
  const start: Paragraph = {
    text: 'Start the applications. They can declare their queues as before.',
    actions: [{ kind: 'start', vhost }],
  };
  const tidy: Paragraph = {
    text: `Delete the vhost ${holding}. The command refuses while that holds a message.`,
    actions: [moveCommand('tidy', number)],
  };
  const clear: Paragraph = {
    text: 'Clear the interim policies.',
    actions: policyCommands({ set: [], cleared: interim }),
  };
  const undo: Paragraph = {
    text: 'Make mirrored queues of them again, with all the messages that they have by now. This works from any point of the move, also after a failure.',
    actions: [moveCommand('undo', number)],
  };
  return filled<Part>([
    {
      text: sentences(
        `The queues of this batch are ${namesOf(queues)}.`,
        `While the applications still run, check the cluster again, and declare an empty holding queue for each in the vhost ${holding}. The command lists the clients that you will have to stop. It also lets them go on declaring the queues as they do today.`,
      ),
      actions: [moveCommand('prepare', number)],
    },
    {
      text: "A policy that mirrors does not apply to a quorum queue, so give the new queues their settings by interim policies. One of them may lift the delivery limit of the vhost's other quorum queues too. They change no classic queue, and are cleared when mirroring ends.",
      actions: policyCommands({ set: interim, cleared: [] }),
    },
    ...checkOfExpiry(vhost, everyQueue, audited),
    stop,
    {
      text: sentences(
        'Move the queues.',
        shovels.length > 0 &&
          `The command stops your ${shovels.length === 1 ? 'shovel' : 'shovels'} ${listed(shovels.map(({ name }) => name))} first, and starts ${shovels.length === 1 ? 'it' : 'them'} again at the end.`,
        "It sets the vhost's limit of connections to 0, and closes those that are left, which also pauses its federation links. It holds the messages, replaces each queue once that is empty and unused, returns the messages, and gives the vhost its old limit.",
        alsoHeld.length > 0 &&
          `It also holds the messages of these queues, since their dead letters may go to one that will be missing for a while: ${namesOf(alsoHeld)}.`,
        'If it fails or is interrupted, run it again or take the way back. The vhost stays closed until one of the two has ended.',
      ),
      actions: [moveCommand('move', number)],
    },
    start,
    {
      ...tidy,
      wayBack: filled([
        { ...stop, text: `Stop the applications of the vhost ${vhost}, unless they are stopped.` },
        undo,
        { ...start, text: 'Start the applications.' },
        tidy,
        clear,
      ]),
    },
  ]);
}

export function movesOf(audited: Audited, corrected: Decided, batchSize: number): Moves {
  const batches = batchesOf(audited, corrected.sorted, batchSize);
  const interim = interimPolicies(batches, audited.broker, corrected.policyChanges.policies);
  const stages = batches.map((batch, index): Stage => {
    const { number, vhost, queues } = batch;
    const which = batches.length > 1 ? `, batch ${number} of ${batches.length}` : '';
    return {
      title: `Move ${counted(queues.length, 'queue')} of the vhost ${vhost}${which}`,
      parts: partsOf(batch, interim[index] ?? [], holdingVhost(number, corrected), audited),
      wayBack: sentences(
        'Until mirroring ends, its way back undoes this stage from any point, and loses no message. It stops the applications once more. If you have not begun the move itself, you need only those of its steps that follow the start of the applications.',
        batches.length > 1 && 'The cluster can stay as it is after any batch, for as long as you like.',
      ),
    };
  });
  return { stages, interim: interim.flat(), file: movesFileOf(audited, corrected, batches, interim) };
}
