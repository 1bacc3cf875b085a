// Runs a service on a healthy cluster, to find the queues that it uses.
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { EnvironmentError } from '../base/errors.js';
import { statOf } from '../base/text-file.js';
import { DeadlineError, hold, waitFor } from '../base/wait.js';
import type { ServiceFinding } from '../check/result.js';
import { knownRefusal } from '../check/services/refusals.js';
import type { Cluster } from '../cluster/cluster.js';
import { Management } from '../cluster/management.js';
import type { Node } from '../cluster/node.js';
import { routing } from '../cluster/probes.js';
import { parseDefinitions } from '../definitions/read/definitions.js';
import type { EventData, Recorder } from '../history/events.js';
import { idOf, type Named } from '../rabbitmq/resources.js';
import { milliseconds } from '../scenario/duration.js';
import { Labels } from '../scenario/labels.js';
import { type StepOf, stepSchema, stepsOf } from '../scenario/steps.js';
import { type Discovery, type PublishAddress, routerOf } from '../service/discovery.js';
import { type Feeding, planFeeds, requireRead } from '../service/feed.js';
import { containersOf } from '../steps/containers.js';
import { heldBackNote } from '../workload/inherited.js';
import { Publishing } from '../workload/publishing.js';
import { ServiceProgram } from '../workload/service-program.js';
import { Workload } from '../workload/workload.js';
import type { Progress } from './progress.js';

/** It has shown what it uses when nothing new has come for this long, or at the latest after the other. */
const QUIET_MS = 2500;
const LONGEST_MS = 10_000;
const MOST_ADDRESSES = 1000;
const LAST_LINES = 10;

/** Keeps of a service's events only what it used, and what went wrong. */
class Uses implements Recorder {
  readonly published = new Map<string, PublishAddress>();
  readonly consumed = new Map<string, Named>();
  readonly #vhosts = new Map<number, string>();
  heartbeat = 0;
  lastNewAt = 0;
  /** The broker's latest error, or why the traffic cannot be read. */
  trouble: string | undefined;
  exit: string | undefined;
  /** What its endpoint answered last, until it has accepted a request. */
  answer: string | undefined;
  hasAccepted = false;
  /** What it has done with deliveries. */
  readonly replies = new Set<string>();

  /** The first error that will not pass, even if the rest of the service works. */
  refused: ServiceFinding | undefined;

  /** The feeds, by number, to which a reply has come. */
  readonly answeredSteps = new Set<number>();
  readonly #stepOf = new Map<number, number>();
  #hasReplied = false;
  /** Until then, a service that is restarted may only be waiting for its database. */
  isFed = false;

  constructor(private readonly rabbitmq: string) {}

  get #isItselfACaller(): boolean {
    return [...this.consumed.values()].some(({ name }) => name === 'amq.rabbitmq.reply-to');
  }

  get hasUnmatchedReply(): boolean {
    return this.#hasReplied && this.answeredSteps.size === 0;
  }

  now(): number {
    return performance.now();
  }

  get hasConnected(): boolean {
    return this.#vhosts.size > 0;
  }

  #add<T>(things: Map<string, T>, key: string, thing: T): void {
    if (things.has(key) || things.size === MOST_ADDRESSES) return;
    things.set(key, thing);
    this.lastNewAt = this.now();
  }

  record(event: EventData): void {
    if (event.type === 'exited' && !event.isAsked) this.exit = event.how;
    if (event.type === 'restarting' && this.isFed) this.exit = event.how;
    if (event.type === 'publisher') this.#stepOf.set(event.client, event.step);
    if (event.type === 'replied') this.answeredSteps.add(this.#stepOf.get(event.client) as number);
    if (event.type === 'responded') {
      this.hasAccepted ||= event.status !== null && event.status >= 200 && event.status < 300;
      this.answer = event.reason ?? `status ${event.status}`;
    }
    if (event.type !== 'wire') return;
    if (event.kind === 'refused') this.refused ??= knownRefusal(event, this.rabbitmq);
    const vhost = this.#vhosts.get(event.connection) ?? '/';
    if (event.kind === 'opened') {
      this.#vhosts.set(event.connection, event.vhost);
      this.heartbeat = Math.max(this.heartbeat, event.heartbeat);
    } else if (event.kind === 'refused') this.trouble = `The broker said: ${event.reason}`;
    else if (event.kind === 'unreadable') this.trouble = `The lab cannot read its traffic: ${event.reason}`;
    else if (event.kind === 'delivered') this.replies.add(event.reply);
    else if (event.kind === 'subscribed')
      this.#add(this.consumed, idOf({ vhost, name: event.queue }), { vhost, name: event.queue });
    else if (event.kind === 'published') {
      const { exchange, routingKey, cc = [] } = event;
      for (const key of cc)
        this.#add(this.published, [vhost, exchange, key].join('\n'), { vhost, exchange, routingKey: key });
      this.#hasReplied ||= this.isFed && routingKey.startsWith('amq.rabbitmq.reply-to.') && !this.#isItselfACaller;
      this.#add(this.published, [vhost, exchange, routingKey].join('\n'), { vhost, exchange, routingKey });
    }
  }
}

/** What it has yet to do, and what would help. */
function lackOf(uses: Uses, { args: { http, tls } }: StepOf<'service'>): string | undefined {
  if (uses.refused) return 'it was refused';
  if (uses.exit !== undefined) return `it exited with ${uses.exit}`;
  if (http && !uses.hasAccepted)
    return `it accepted no request at ${http.url} (${uses.answer ?? 'nothing listens there'})`;
  if (!uses.hasConnected && tls)
    return 'it never connected to the URL in AMQP_URL. If it has a trust store of its own, give it the file in QUORUM_LAB_CA_FILE';
  if (!uses.hasConnected)
    return 'it never connected to the URL in AMQP_URL. If it reads another variable, name that with --env';
  if (!uses.replies.has('ack') && (uses.replies.has('reject') || uses.replies.has('requeue')))
    return 'it rejected each message that it got';
  if (uses.published.size + uses.consumed.size > 0) return undefined;
  return `it connected, and neither published nor subscribed${http ? '' : '. If it publishes when it is called, give its URL with --http'}`;
}

function refusal(lack: string, { trouble, refused }: Uses, log: string): EnvironmentError {
  if (refused) return new EnvironmentError(`the service did not get to work. ${refused.detail}\nFix: ${refused.fix}`);
  const lines = statOf(log) ? readFileSync(log, 'utf8').trimEnd().split('\n').slice(-LAST_LINES) : [];
  return new EnvironmentError(
    [
      `the service did not get to work on a healthy broker: ${lack}.`,
      ...(trouble ? [trouble] : []),
      ...(trouble?.includes('NOT_FOUND')
        ? ['If it does not declare its own queues, give your definitions with --like.']
        : []),
      ...(lines.length > 0 ? ['Its last output:', ...lines.map((line) => `  ${line.slice(0, 300)}`)] : []),
    ].join('\n'),
  );
}

async function watch(
  cluster: Cluster,
  step: StepOf<'service'>,
  { sample, feed: rules }: Feeding,
  progress: Progress,
): Promise<Discovery> {
  const { signal } = progress;
  const rabbitmq = cluster.rabbitmq ?? cluster.plan.rabbitmq;
  const node = cluster.nodes[0] as Node;
  const [endpoint, management] = [cluster.endpoint(node), cluster.endpoint(node, 'management')];
  const api = new Management(management, signal);
  const { vhost = '/', patience } = step.args;
  await api.createVhost(vhost);
  const folder = mkdtempSync(join(tmpdir(), 'quorum-lab-'));
  const log = join(folder, 'service.log');
  const uses = new Uses(cluster.rabbitmq ?? cluster.plan.rabbitmq);
  const workload = new Workload(uses, 0, new Labels({ queues: {} }));
  const settle = async (): Promise<void> => {
    const begun = uses.now();
    const isSettled = (): boolean =>
      uses.exit !== undefined ||
      uses.now() - Math.max(begun, uses.lastNewAt) > QUIET_MS ||
      uses.now() - begun > LONGEST_MS;
    await waitFor(isSettled, { what: "end of the service's first run", ms: 60_000, every: 50, signal });
    const lack = lackOf(uses, step);
    if (lack !== undefined) throw refusal(lack, uses, log);
  };
  try {
    const setUp = {
      endpoints: step.args.via ? cluster.nodes.map((each) => cluster.endpoint(each)) : [endpoint],
      management,
      others: [],
      vhost,
      queue: '',
      state: join(folder, 'state'),
      log,
    };
    const service = new ServiceProgram(workload, step, setUp);
    service.containers = await containersOf(step.args, signal);
    await workload.start(service, undefined, signal).finally(() => {
      for (const note of service.containers?.notes ?? []) progress.note(note);
    });
    await hold(milliseconds(step.args.warmUp ?? '0s'), signal);
    const deadline = { what: 'start', ms: milliseconds(patience), every: 50, signal };
    await waitFor(() => (uses.exit ?? uses.refused) !== undefined || lackOf(uses, step) === undefined, deadline).catch(
      (error: unknown) => {
        if (!(error instanceof DeadlineError)) throw error;
      },
    );
    await settle();

    // What it does with a message shows only when it gets one.
    const early = await routing(node, signal);
    const router = routerOf(early);
    const filled = new Set(
      [...uses.published.values()].flatMap((each) =>
        router.route(each.vhost, each.exchange, each.routingKey).queues.map(idOf),
      ),
    );
    const exported = async (): Promise<Discovery['definitions']> =>
      parseDefinitions(await api.exportDefinitions(), "the broker's definitions");
    const definitions = await exported();
    const fed = definitions.queues.filter(
      (queue) => uses.consumed.has(idOf(queue)) && !filled.has(idOf(queue)) && !queue.autoDelete,
    );
    const reads = [...uses.consumed.values()];
    requireRead(rules, reads);
    const feeds = planFeeds({ fed, consumed: reads, routing: early, definitions, rabbitmq }, rules);
    uses.isFed = true;
    // Only a request shows whether it answers requests, and some servers crash on anything else.
    for (const [number, { headers, sample: own = sample, reply = true, ...way }] of feeds.entries()) {
      const publish = { to: 'any', count: 3, replyTo: reply, ...(headers && { headers }), ...own };
      const [feed] = stepsOf({ steps: [stepSchema.parse({ publish })] }) as [StepOf<'publish'>];
      const routes = [{ via: node.name, endpoints: [endpoint] }];
      const job = new Publishing(workload, { ...feed, number }, [{ ...way, queues: [] }], routes);
      await workload.start(job, undefined, signal);
    }
    if (feeds.length > 0) {
      await settle().catch((error: unknown) => {
        if (error instanceof EnvironmentError)
          error.message += '\nThat was after its first message. Give one that it understands with --sample.';
        throw error;
      });
    }
    const answered = feeds.flatMap(({ queues: [queue] }, number) => (uses.answeredSteps.has(number) ? queue : []));
    if (uses.hasUnmatchedReply)
      throw refusal("it replied without the request's correlation_id, so no caller can match its replies", uses, log);
    const [published, consumed] = [[...uses.published.values()], [...uses.consumed.values()]];
    return {
      rabbitmq,
      definitions: await exported(),
      routing: await routing(node, signal),
      published,
      consumed,
      fed,
      answered,
      heartbeat: uses.heartbeat,
    };
  } finally {
    await workload.dispose();
    rmSync(folder, { recursive: true, force: true });
  }
}

/** The cluster is the caller's to empty or to remove. */
export async function discover(
  cluster: Cluster,
  step: StepOf<'service'>,
  trial: Feeding,
  progress: Progress,
): Promise<Discovery> {
  const remedy = 'With --env NAME one gets the URL of the lab, and with --env NAME=VALUE a value of yours.';
  const note = heldBackNote(step.args, remedy);
  if (note) progress.note(note);
  progress.phase('Watching which queues the service uses');
  return watch(cluster, step, trial, progress);
}
