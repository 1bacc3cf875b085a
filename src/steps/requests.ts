// The single requests that a change is made of, and the record of how the broker answered each.
import { codeOf, messageOf } from '../base/errors.js';
import type { Session } from '../clients/amqp091/session.js';
import { refusalIn } from '../clients/refusal.js';
import { declarationOf } from '../scenario/declaration.js';
import { type StepOf, subjectsOf } from '../scenario/steps.js';
import type { ScenarioBinding } from '../scenario/topology.js';
import type { StepContext } from './context.js';

export interface Request {
  readonly vhost: string;
  /** Completes "n1 would not ...". */
  readonly doing: string;
  /** The label of the queue that it is about. */
  readonly queue?: string;
  /** The deletion of a queue returns how many messages that held. */
  send(session: Session): Promise<unknown>;
}

export function exchangeDeclarations({ labels }: StepContext, exchanges: readonly string[]): Request[] {
  return exchanges.map((label) => {
    const { name, vhost, type, durable, autoDelete = false, arguments: args = {} } = labels.exchange(label);
    const declaration = { exchange: name, type, durable, autoDelete, arguments: args };
    return { vhost, doing: `declare ${label}`, send: (session) => session.declareExchange(declaration) };
  });
}

export function declarations(context: StepContext, step: StepOf<'declare'>): Request[] {
  const { labels, cluster } = context;
  const { queues, exchanges } = subjectsOf(step);
  const ofQueues = labels.select(...queues).map((queue): Request => {
    const declaration = declarationOf(queue, labels, cluster.peersOf({ name: queue.node }).length);
    const { vhost, label } = queue;
    return { vhost, doing: `declare ${label}`, queue: label, send: (session) => session.declareQueue(declaration) };
  });
  return [...ofQueues, ...exchangeDeclarations(context, exchanges)];
}

export function deletions({ labels }: StepContext, step: StepOf<'delete'>): Request[] {
  const { queues, exchanges } = subjectsOf(step);
  return [
    ...labels.select(...queues).map(({ label, name, vhost }): Request => {
      return { vhost, doing: `delete ${label}`, queue: label, send: (session) => session.deleteQueue(name) };
    }),
    ...exchanges.map((label): Request => {
      const { name, vhost } = labels.exchange(label);
      return { vhost, doing: `delete ${label}`, send: (session) => session.deleteExchange(name) };
    }),
  ];
}

export function bindings({ labels }: StepContext, isBound: boolean, binding: ScenarioBinding): Request[] {
  const { exchange, routingKey, arguments: args = {} } = binding;
  return labels.select(binding.queue).map(({ label, name, vhost }) => {
    const named = { exchange: labels.exchange(exchange, vhost).name, queue: name, routingKey, arguments: args };
    const doing = `${isBound ? 'bind' : 'unbind'} ${label}`;
    return { vhost, doing, queue: label, send: (session) => session.bind(isBound, named) };
  });
}

/** Does `send` between a `changeSent` and a `changeAnswered`, and passes its error on. */
export async function recorded(
  { history, workload, signal }: StepContext,
  about: { readonly step: number; readonly node: string; readonly queue?: string | undefined },
  send: () => Promise<unknown>,
): Promise<void> {
  const { step, node, queue } = about;
  const request = workload.nextRequest();
  history.record({ type: 'changeSent', request, step, node, ...(queue !== undefined && { queue }) });
  const messages = await send().catch((error: unknown) => {
    signal.throwIfAborted();
    // When a channel crashes, the broker closes its connection with this code and no text.
    const answer = refusalIn(error) !== undefined || codeOf(error) === 'INTERNAL_ERROR' ? 'refused' : 'unanswered';
    history.record({ type: 'changeAnswered', request, answer, reason: messageOf(error).slice(0, 300) });
    throw error;
  });
  const held = typeof messages === 'number' && { messages };
  history.record({ type: 'changeAnswered', request, answer: 'accepted', ...held });
}
