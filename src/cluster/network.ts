import { ask } from '../engine/engine.js';
import { EnvironmentError } from '../errors.js';
import { together, waitFor } from '../wait.js';
import { counted, figure } from '../words.js';
import { helperScript, runScript } from './exec.js';
import { APPLY_RULES, dropping, shareOf, type Tally, talliesIn } from './nftables.js';
import type { Node } from './node.js';

function droppedIn(tallies: readonly Tally[]): string {
  const total = (key: keyof Tally): number => tallies.reduce((sum, tally) => sum + tally[key], 0);
  const among = total('matched') > total('dropped') ? ` of ${figure(total('matched'))}` : '';
  return `dropped ${counted(total('dropped'), 'packet')}${among}`;
}

/** One direction of the link between two nodes. */
export interface Path {
  readonly from: Node;
  readonly to: Node;
}

const AMQP_PORT = 5672;
const DISCARD_PORT = 9;
const SILENCE = 'silence';

/**
 * The faults of one cluster's network. They are rules inside the host containers, so none touches the machine's own
 * network or outlives the cluster. Each method returns its proof, or throws if the fault cannot be seen to work.
 */
export class Network {
  /** The nftables tables that each host has. Packets are dropped on arrival, so the sender hears nothing. */
  readonly #tables = new Map<Node, Set<string>>();
  readonly #delayed = new Set<Node>();
  readonly #addresses = new Map<Node, string>();
  readonly #cuts = new Set<string>();
  #faults = 0;

  /** The nodes that `heal` would change. */
  get impaired(): Node[] {
    const filtered = [...this.#tables].filter(([, tables]) => [...tables].some((table) => table !== SILENCE));
    return [...new Set([...filtered.map(([node]) => node), ...this.#delayed])].sort((a, b) =>
      a.name.localeCompare(b.name),
    );
  }

  /** Some nodes cannot reach each other. */
  get isSplit(): boolean {
    return this.#cuts.size > 0;
  }

  /** Whether packets between the two are dropped, in either direction. */
  isCut(one: Node, other: Node): boolean {
    return this.#cuts.has(`${one.name} ${other.name}`) || this.#cuts.has(`${other.name} ${one.name}`);
  }

  async #addressOf(node: Node): Promise<string> {
    if (!this.#addresses.has(node)) {
      const { NetworkSettings } = await ask(`inspect ${node.name}'s host`, node.host.inspect());
      const address = Object.values(NetworkSettings.Networks)[0]?.IPAddress ?? '';
      if (!/^[\d.]+$/.test(address)) throw new EnvironmentError(`${node.name} has no IPv4 address`);
      this.#addresses.set(node, address);
    }
    return this.#addresses.get(node) as string;
  }

  async #filter(node: Node, table: string, input: readonly string[], output: readonly string[] = []): Promise<void> {
    this.#tables.set(node, (this.#tables.get(node) ?? new Set()).add(table));
    await runScript(node.host, `set ${node.name}'s firewall`, APPLY_RULES, dropping(table, input, output));
  }

  /** The packets that each of the table's rules has dropped. */
  async #dropped(node: Node, table: string): Promise<Tally[]> {
    const listing = await runScript(node.host, `read ${node.name}'s firewall`, 'nft list table inet "$1"', table);
    return talliesIn(listing);
  }

  /** Drops every packet on these paths, or a share of them. */
  async drop(paths: readonly Path[], percent = 100): Promise<string> {
    const table = `fault${++this.#faults}`;
    const narrowed = (match: string): string => (percent === 100 ? match : shareOf(match, percent));
    const receivers = [...new Set(paths.map(({ to }) => to))];
    const sendersTo = (node: Node): Node[] => paths.filter(({ to }) => to === node).map(({ from }) => from);
    const rules = await Promise.all(
      receivers.map((node) =>
        Promise.all(sendersTo(node).map(async (from) => narrowed(`ip saddr ${await this.#addressOf(from)}`))),
      ),
    );
    await together(receivers.map((node, index) => this.#filter(node, table, rules[index] ?? [])));

    const proofs = receivers.map((node) =>
      waitFor(
        async () => {
          const counts = await this.#dropped(node, table);
          const quiet = sendersTo(node).filter(
            (from, index) => !counts[index]?.dropped && !this.#isCutAlready(from, node),
          );
          if (quiet.length === 0) return `${node.name} ${droppedIn(counts)}`;
          // A node whose broker is down sends nothing by itself.
          const knock = `for _ in {1..200}; do echo >/dev/udp/$1/${DISCARD_PORT}; done 2>/dev/null; true`;
          await together(
            quiet.map(async (from) => runScript(from.host, 'send a probe', knock, await this.#addressOf(node))),
          );
          throw new Error(`nothing from ${quiet.map(({ name }) => name).join(', ')} was dropped`);
        },
        { what: `packet dropped by ${node.name}'s new rules`, ms: 15_000, every: 10 },
      ),
    );
    const proof = (await together(proofs)).join(', ');
    if (percent === 100) for (const { from, to } of paths) this.#cuts.add(`${from.name} ${to.name}`);
    return proof;
  }

  /** A new rule cannot count the packets that an older one drops first. */
  #isCutAlready(from: Node, to: Node): boolean {
    return this.#cuts.has(`${from.name} ${to.name}`) || [from, to].some((node) => this.#tables.get(node)?.has(SILENCE));
  }

  /** `knock` sends the node a packet from where clients are. */
  async cutClients(node: Node, knock: () => void): Promise<string> {
    const table = `fault${++this.#faults}`;
    await this.#filter(node, table, [`tcp dport ${AMQP_PORT}`], [`tcp sport ${AMQP_PORT}`]);
    return this.#proveDropping(node, table, knock);
  }

  /** Makes the whole machine silent, until `revive`. Its peers get no reset when its broker dies. */
  async silence(node: Node, knock: () => void): Promise<string> {
    await this.#filter(node, SILENCE, ['iif != lo'], ['oif != lo']);
    return this.#proveDropping(node, SILENCE, knock);
  }

  #proveDropping(node: Node, table: string, knock: () => void): Promise<string> {
    const probe = async (): Promise<string | undefined> => {
      knock();
      const counts = await this.#dropped(node, table);
      return counts.some(({ dropped }) => dropped > 0) ? droppedIn(counts) : undefined;
    };
    return waitFor(probe, { what: `packet dropped by ${node.name}'s new rules`, ms: 15_000, every: 10 });
  }

  async revive(node: Node): Promise<void> {
    if (this.#tables.get(node)?.has(SILENCE)) await this.#remove(node, [SILENCE]);
  }

  /** nft applies a batch whole or fails, so its exit code is the proof. */
  async #remove(node: Node, tables: readonly string[]): Promise<void> {
    // A node that is only delayed has none, and its kernel may have no nftables.
    if (tables.length === 0) return;
    // Adding first makes the deletion good even if the table was never set.
    const batch = tables.map((table) => `add table inet ${table}\ndelete table inet ${table}`).join('\n');
    await runScript(node.host, `clear ${node.name}'s firewall`, APPLY_RULES, batch);
    for (const table of tables) this.#tables.get(node)?.delete(table);
  }

  /** Delays both directions between each pair by `ms`, and returns each pair's measured round trip. */
  async delay(pairs: readonly Path[], ms: number): Promise<{ from: string; to: string; ms: number }[]> {
    const paths = pairs.flatMap(({ from, to }) => [
      { from, to },
      { from: to, to: from },
    ]);
    await together(
      [...new Set(paths.map(({ from }) => from))].map(async (node) => {
        const peers = await Promise.all(paths.filter(({ from }) => from === node).map(({ to }) => this.#addressOf(to)));
        this.#delayed.add(node);
        await runScript(node.host, `delay ${node.name}'s packets`, helperScript('delay.sh'), String(ms), ...peers);
      }),
    );
    return together(
      pairs.map(async ({ from, to }) => {
        // With a deadline, ping goes on until it has its five answers: the first packets may meet a detour still opening.
        const output = await runScript(
          from.host,
          `ping ${to.name}`,
          'ping -c 5 -i 0.1 -w 20 "$1"',
          await this.#addressOf(to),
        );
        const times = [...output.matchAll(/time=([\d.]+)/g)].map(([, time]) => Number(time)).sort((a, b) => a - b);
        const median = times[Math.floor(times.length / 2)] ?? 0;
        // wirefilter counts in whole milliseconds, and may round each direction down.
        if (median < Math.max(ms, 2 * ms - 2)) {
          throw new EnvironmentError(`the round trip from ${from.name} to ${to.name} is ${median} ms, not ${2 * ms}`);
        }
        return { from: from.name, to: to.name, ms: median };
      }),
    );
  }

  /** Removes the rules that any run has left on this node. Docker's own are in tables of another family. */
  async clear(node: Node): Promise<void> {
    const script = 'nft list tables inet | while read -r _ _ table; do nft delete table inet "$table" || exit; done';
    await runScript(node.host, `clear ${node.name}'s firewall`, script);
  }

  /** Undoes every cut, loss and delay. A machine that is lost stays silent until it is started. */
  async heal(): Promise<string> {
    await together(
      this.impaired.map(async (node) => {
        await this.#remove(
          node,
          [...(this.#tables.get(node) ?? [])].filter((table) => table !== SILENCE),
        );
        if (!this.#delayed.delete(node)) return;
        const undo = 'while ip rule del priority 100 2>/dev/null; do :; done; [ -z "$(ip rule show priority 100)" ]';
        await runScript(node.host, `remove ${node.name}'s delay`, undo);
      }),
    );
    this.#cuts.clear();
    return 'every rule removed';
  }
}
