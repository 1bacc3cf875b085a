import { type Exchange, type Route, Router } from '../audit/model/routing.js';
import { idOf, type Binding as Link } from '../audit/read/definitions.js';
import type { Labels } from '../scenario/labels.js';
import type { Scenario } from '../scenario/schema.js';
import type { Step } from '../scenario/steps.js';
import type { Binding } from '../scenario/topology.js';

/** The scenario's bindings, as its steps have left them so far. */
export class Bindings {
  readonly #links = new Map<string, Link>();
  /** The exchanges that a policy makes another's alternate. Which other is not worked out. */
  readonly #alternates: readonly { readonly vhost: string; readonly name: string }[];
  #router: Router<string> | undefined;

  constructor(
    { bindings = [], exchanges = {}, policies = [], steps }: Scenario,
    private readonly labels: Labels,
  ) {
    this.#alternates = [...policies, ...steps.flatMap((step) => ('policy' in step ? [step.policy] : []))].flatMap(
      ({ vhost, definition: { 'alternate-exchange': name } }) => (typeof name === 'string' ? [{ vhost, name }] : []),
    );
    for (const binding of bindings)
      for (const link of this.#linksOf(binding)) this.#links.set(JSON.stringify(link), link);
    for (const { vhost, name, boundTo = [] } of Object.keys(exchanges).map((label) => labels.exchange(label))) {
      for (const { exchange, routingKey, arguments: args = {} } of boundTo) {
        const source = labels.exchange(exchange).name;
        const link: Link = { vhost, source, destination: name, to: 'exchange', routingKey, arguments: args };
        this.#links.set(JSON.stringify(link), link);
      }
    }
  }

  #linksOf({ exchange, queue, routingKey, arguments: args = {} }: Binding): Link[] {
    const source = this.labels.exchange(exchange).name;
    return this.labels
      .select(queue)
      .map(({ vhost, name }) => ({ vhost, source, destination: name, to: 'queue', routingKey, arguments: args }));
  }

  /** Takes a step that the broker has accepted. Returns whether it changed a binding. */
  take(step: Step): boolean {
    const before = this.#links.size;
    if (step.verb === 'bind') for (const link of this.#linksOf(step.args)) this.#links.set(JSON.stringify(link), link);
    if (step.verb === 'unbind') for (const link of this.#linksOf(step.args)) this.#links.delete(JSON.stringify(link));
    for (const [key, { to, vhost, destination }] of step.verb === 'delete' ? this.#links : []) {
      const queue = to === 'queue' ? this.labels.named(vhost, destination) : undefined;
      if (queue && (step.args as string[]).includes(queue.key)) this.#links.delete(key);
    }
    if (this.#links.size !== before) this.#router = undefined;
    return this.#links.size !== before;
  }

  /** The labels of the queues that a message with no headers reaches. With no key, all that some key leads to. */
  route(vhost: string, exchange: string, key: string | undefined): Route<string> {
    const { labels } = this;
    if (!this.#router) {
      const vhosts = new Set(labels.queues.map((queue) => queue.vhost));
      const exchanges = [...vhosts].flatMap((each) =>
        labels.exchangeLabels.map((label) => labels.exchange(label, each)),
      );
      const described = exchanges.map(({ vhost: own, name, type, durable, arguments: args }): [string, Exchange] => {
        const alternate = args?.['alternate-exchange'] as string | undefined;
        return [idOf({ vhost: own, name }), { vhost: own, name, type, durable, alternate }];
      });
      const queues = new Map(labels.queues.map((queue) => [idOf(queue), queue.label]));
      this.#router = new Router(queues, new Map(described), [...this.#links.values()]);
    }
    const route = this.#router.route(vhost, exchange, key);
    const mayBeCaught = route.queues.length === 0 && this.#alternates.some((each) => each.vhost === vhost);
    return mayBeCaught ? { ...route, isCertain: false } : route;
  }

  /** Every queue that is bound to the exchange, however indirectly, or to an alternate exchange of a policy. */
  reach(vhost: string, exchange: string): string[] {
    const links = [...this.#links.values()].filter((link) => link.vhost === vhost);
    const alternates = this.#alternates.filter((each) => each.vhost === vhost).map(({ name }) => name);
    const names = new Set([...this.route(vhost, exchange, undefined).exchanges.map(({ name }) => name), ...alternates]);
    for (const name of names) {
      for (const { source, to, destination } of links) if (source === name && to === 'exchange') names.add(destination);
    }
    const bound = links.filter(({ source, to }) => names.has(source) && to === 'queue');
    return [...new Set(bound.flatMap(({ destination }) => this.labels.named(vhost, destination)?.label ?? []))];
  }
}
