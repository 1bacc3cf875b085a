// The rules of the network faults. They live in each node's own network namespace, so none touches the machine's
// network or outlives the cluster. A table's name says which fault made it, so any process can find and remove it.
import { connect } from 'node:net';
import { counted, figure } from '../base/formatting.js';
import { waitFor } from '../base/wait.js';
import type { Node } from '../cluster/node.js';
import { APPLY_RULES, dropping, type Tally, talliesIn } from '../runtime/nftables.js';
import { LOOPBACK } from '../scenario/endpoint.js';
import { FAULTS, type Fault, isFault } from '../scenario/faults.js';
import type { Injection, Proof } from './handler.js';

export const PROOF_MS = 15_000;

export interface RuleTable {
  readonly name: string;
  readonly fault: Fault;
  readonly id: string;
  /** The fault was aimed at this node. Otherwise the node only holds its share of the rules. */
  readonly isTarget: boolean;
  /** The addresses whose packets it drops. */
  readonly senders: readonly string[];
}

async function read(node: Node): Promise<RuleTable[]> {
  // A kernel without nftables has no rules.
  const listing = await node.machine.runOnHost(
    `read ${node.name}'s firewall`,
    'nft list ruleset inet 2>/dev/null; true',
  );
  return listing.split(/^table inet /m).flatMap((table) => {
    const [name = '', fault = '', id = '', mark] = /^([a-zA-Z]+)_([0-9a-f]+)(_target)?/.exec(table) ?? [];
    const senders = [...table.matchAll(/ip saddr (\S+)/g)].map(([, address = '']) => address);
    return isFault(fault) ? [{ name, fault, id, isTarget: mark !== undefined, senders }] : [];
  });
}

const reading = new WeakMap<Node, Promise<RuleTable[]>>();

/** Handlers that ask at the same time share one reading. */
export function tablesOn(node: Node): Promise<RuleTable[]> {
  const tables = reading.get(node) ?? read(node).finally(() => reading.delete(node));
  reading.set(node, tables);
  return tables;
}

/** Whether the table was made by any use of the fault, or by `only` that one. */
export function isOf(table: RuleTable, fault: Fault, only?: Injection): boolean {
  return table.fault === fault && table.id === (only ?? table).id;
}

export async function isTargetOf(fault: Fault, node: Node, only?: Injection): Promise<boolean> {
  return (await tablesOn(node)).some((table) => isOf(table, fault, only) && table.isTarget);
}

/** Whether the whole machine drops every packet. */
export async function isSilenced(node: Node): Promise<boolean> {
  return (await tablesOn(node)).some(({ fault }) => FAULTS[fault].leaves === 'down');
}

/** Whether `to` drops every packet of `from`, by a fault other than `except`. */
export async function isCut(from: Node, to: Node, except?: Injection): Promise<boolean> {
  const address = await from.machine.address();
  return (await tablesOn(to)).some(
    ({ fault, id, senders }) => FAULTS[fault].blocks === 'peers' && id !== except?.id && senders.includes(address),
  );
}

function nameOf({ fault, id, nodes }: Injection, node: Node): string {
  return `${fault}_${id}${nodes.includes(node) ? '_target' : ''}`;
}

/** Packets are dropped as they arrive, so the sender hears nothing. */
export async function addRules(
  node: Node,
  injection: Injection,
  input: readonly string[],
  output: readonly string[] = [],
): Promise<void> {
  const rules = dropping(nameOf(injection, node), input, output);
  await node.machine.runOnHost(`set ${node.name}'s firewall`, APPLY_RULES, rules);
}

/** nft applies a batch whole or fails, so its exit code is the proof. */
export async function removeRules(node: Node, isMeant: (table: RuleTable) => boolean): Promise<Proof> {
  const batch = (await tablesOn(node)).filter(isMeant).map(({ name }) => `delete table inet ${name}`);
  if (batch.length > 0) await node.machine.runOnHost(`clear ${node.name}'s firewall`, APPLY_RULES, batch.join('\n'));
  return 'rules removed';
}

/** The packets that each of the injection's rules on this node has seen. */
export async function talliesOf(node: Node, injection: Injection): Promise<Tally[]> {
  const script = 'nft list table inet "$1"';
  return talliesIn(await node.machine.runOnHost(`read ${node.name}'s firewall`, script, nameOf(injection, node)));
}

export function droppedIn(tallies: readonly Tally[]): Proof {
  const total = (key: keyof Tally): number => tallies.reduce((sum, tally) => sum + tally[key], 0);
  const among = total('matched') > total('dropped') ? ` of ${figure(total('matched'))}` : '';
  return `dropped ${counted(total('dropped'), 'packet')}${among}`;
}

/** Adds rules that drop clients' packets, and sends the node one from where the clients are until one is dropped. */
export async function blockClients(
  node: Node,
  injection: Injection,
  input: readonly string[],
  output: readonly string[],
): Promise<Proof> {
  await addRules(node, injection, input, output);
  const probe = async (): Promise<Proof | undefined> => {
    const socket = connect(node.machine.ports.amqp091, LOOPBACK).on('error', () => {});
    setTimeout(() => socket.destroy(), 500).unref();
    const tallies = await talliesOf(node, injection);
    return tallies.some(({ dropped }) => dropped > 0) ? droppedIn(tallies) : undefined;
  };
  return waitFor(probe, { what: `packet dropped by ${node.name}'s new rules`, ms: PROOF_MS, every: 10 });
}
