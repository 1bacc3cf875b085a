import type { z } from 'zod';
import { mqttQueueOf } from './protocols.js';
import type { Scenario } from './schema.js';
import type { exchangeSchema, queueSchema } from './topology.js';

export interface Queue extends z.output<typeof queueSchema> {
  readonly label: string;
  readonly name: string;
  /** Its key under `queues`. It differs from the label only for `copies`. */
  readonly key: string;
}

export interface ScenarioExchange extends z.output<typeof exchangeSchema> {
  readonly name: string;
}

const BUILT_IN_EXCHANGES = ['amq.direct', 'amq.fanout', 'amq.topic', 'amq.headers', 'amq.match'];

/** What a scenario's labels stand for, with `copies` expanded. */
export class Labels {
  readonly queues: readonly Queue[];
  readonly #byKey = new Map<string, Queue[]>();
  readonly #byLabel = new Map<string, Queue>();
  readonly #byName = new Map<string, Queue>();
  readonly #exchanges: ReadonlyMap<string, z.output<typeof exchangeSchema>>;

  constructor(scenario: Pick<Scenario, 'queues' | 'exchanges'>) {
    for (const [key, queue] of Object.entries(scenario.queues)) {
      const suffixes = queue.copies === undefined ? [''] : Array.from({ length: queue.copies }, (_, i) => `-${i + 1}`);
      const nameOf = (suffix: string): string =>
        queue.mqttSession ? mqttQueueOf(key + suffix, queue.mqttSession) : (queue.name ?? key) + suffix;
      this.#byKey.set(
        key,
        suffixes.map((suffix) => ({ ...queue, key, label: key + suffix, name: nameOf(suffix) })),
      );
    }
    this.queues = [...this.#byKey.values()].flat();
    for (const queue of this.queues) {
      this.#byLabel.set(queue.label, queue);
      this.#byName.set(`${queue.vhost}\n${queue.name}`, queue);
    }
    this.#exchanges = new Map(Object.entries(scenario.exchanges ?? {}));
  }

  get keys(): string[] {
    return [...this.#byKey.keys()];
  }

  get exchangeLabels(): string[] {
    return [...this.#exchanges.keys(), ...BUILT_IN_EXCHANGES];
  }

  /** Every queue under these keys. */
  select(...keys: readonly string[]): Queue[] {
    return keys.flatMap((key) => this.#byKey.get(key) ?? []);
  }

  queue(label: string): Queue {
    const queue = this.#byLabel.get(label);
    if (!queue) throw new Error(`the scenario has no queue ${JSON.stringify(label)}`);
    return queue;
  }

  /** The queue that the broker knows by this name. */
  named(vhost: string, name: string): Queue | undefined {
    return this.#byName.get(`${vhost}\n${name}`);
  }

  /** A built-in exchange is in every vhost, so it is taken from `vhost`. */
  exchange(label: string, vhost = '/'): ScenarioExchange {
    const exchange = this.#exchanges.get(label) ?? { type: label.slice('amq.'.length), vhost, durable: true };
    return { ...exchange, name: exchange.name ?? label };
  }
}
