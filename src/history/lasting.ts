// Which faults are in force. The injector, the judge and a game day's report all take it from here, so they agree.
import { FAULTS, type Fault } from '../scenario/faults.js';

/** A fault as it was asked for, with the nodes of each of its targets. */
export interface Asked {
  readonly type: 'fault';
  readonly step: number | null;
  readonly fault: Fault;
  readonly args: unknown;
  readonly groups: string[][];
  /** Its nodes on which earlier uses of the fault had ended with no record, as a limit does with its container. */
  readonly lapsedOn?: string[];
}

/** A fault or a repair that took effect. A repair with `of` undoes only the fault of that step. */
export interface Effect {
  readonly type: 'effect';
  readonly step: number | null;
  readonly fault: Fault;
  readonly nodes: string[];
  readonly of?: number;
  readonly proof: string;
}

/** After a tool has run, these nodes have an Erlang VM with no RabbitMQ in it. */
export interface Stopped {
  readonly type: 'stopped';
  readonly nodes: string[];
}

/** A record may have events of any other type between them. */
type Entry = { readonly type: string };

/** What has been done to a cluster, by every process that may do faults to it. */
export interface Ledger {
  add(event: Asked | Effect | Stopped): void;
  read(): readonly Entry[];
}

export function ledgerInMemory(): Ledger {
  const events: Entry[] = [];
  return { add: (event) => void events.push(event), read: () => events };
}

export function isAsked(event: Entry): event is Asked {
  return event.type === 'fault';
}

export function isEffect(event: Entry): event is Effect {
  return event.type === 'effect';
}

export interface Lasting {
  readonly step: number | null;
  readonly fault: Fault;
  /** Those on which it has not ended. */
  readonly nodes: readonly string[];
}

/** Whether the effect ends the fault on the nodes that the two share. */
export function ends(effect: Pick<Effect, 'fault' | 'of'>, { fault, step }: Omit<Lasting, 'nodes'>): boolean {
  const [{ undoneBy, leaves, diesWithBroker }, later] = [FAULTS[fault], FAULTS[effect.fault]];
  if (undoneBy === effect.fault) return (effect.of ?? step) === step;
  if (later.leaves === undefined) return false;
  // A `start` shows that the broker had exited, if only by a crash.
  return leaves !== undefined || (diesWithBroker === true && effect.fault !== 'pause' && effect.fault !== 'resume');
}

function without(
  lasting: readonly Lasting[],
  nodes: readonly string[],
  isMeant: (each: Lasting) => boolean,
): Lasting[] {
  return lasting
    .map((each) => (isMeant(each) ? { ...each, nodes: each.nodes.filter((node) => !nodes.includes(node)) } : each))
    .filter((each) => each.nodes.length > 0);
}

/** Oldest first. */
export function lastingAfter(events: readonly Entry[], before: readonly Lasting[] = []): readonly Lasting[] {
  return events.reduce((lasting, event) => {
    if (event.type === 'down') return [];
    if (isAsked(event)) return without(lasting, event.lapsedOn ?? [], ({ fault }) => fault === event.fault);
    if (!isEffect(event)) return lasting;
    const { step, fault, nodes } = event;
    const left = without(lasting, nodes, (each) => ends(event, each));
    const lasts = FAULTS[fault].undoneBy !== undefined || FAULTS[fault].leaves === 'destroyed';
    return lasts ? [...left, { step, fault, nodes }] : left;
  }, before);
}

/** The nodes on which a tool has stopped RabbitMQ, and which have neither exited nor been seen to serve since. */
export function stoppedAfter(events: readonly Entry[], before: readonly string[] = []): readonly string[] {
  return events.reduce((stopped, event: Entry & { serving?: readonly string[] }) => {
    if (event.type === 'stopped') return (event as Stopped).nodes;
    const hasExited = isEffect(event) && FAULTS[event.fault].leaves && !['pause', 'resume'].includes(event.fault);
    return stopped.filter((node) => !(hasExited ? event.nodes : event.serving)?.includes(node));
  }, before);
}
