// A Prometheus beside the nodes: its settings, and what it is asked through its HTTP API.
import { get, type IncomingMessage } from 'node:http';
import { json } from 'node:stream/consumers';
import { EnvironmentError } from '../base/errors.js';
import { AbortError, waitFor, withDeadline } from '../base/wait.js';
import type { Sidecar } from '../runtime/runtime.js';
import { type AlertSettings, EVALUATION_MS } from '../scenario/alerts/schema.js';
import { milliseconds } from '../scenario/duration.js';
import { LOOPBACK } from '../scenario/endpoint.js';

export const PROMETHEUS_PLUGIN = 'rabbitmq_prometheus';
const METRICS_PORT = 15692;
/** Prometheus's own default, which may be no longer than the interval. */
const SCRAPE_TIMEOUT_MS = 10_000;
/** The families that the cluster operator's ServiceMonitor asks for, and the one that shows elections. */
const FAMILIES = ['queue_coarse_metrics', 'queue_metrics', 'ra_metrics'];
/** What a ServiceMonitor's targets get, for a cluster called rabbitmq. Both paths have the same, `job` included. */
const TARGET_LABELS = {
  job: 'rabbitmq',
  namespace: 'default',
  service: 'rabbitmq',
  container: 'rabbitmq',
  endpoint: 'prometheus',
};

const WRITE = 'printf %s "$2" >"/tmp/$1"';
const START = `setsid sh -c 'prometheus --config.file=/tmp/prometheus.yml --storage.tsdb.path=/tmp/data; touch /tmp/exited' \\
  </dev/null >/tmp/log 2>&1 &`;
/** A broker loads much code for its first scrape, which could time out and raise an alert with no fault. */
const WARM_UP = `for node; do
  timeout 20 bash -c 'exec 3<>"/dev/tcp/$0/${METRICS_PORT}"; printf "GET /metrics HTTP/1.0\\r\\n\\r\\n" >&3; cat <&3' "$node" &
done >/dev/null 2>&1; wait`;
const LAST_WORDS = '[ ! -e /tmp/exited ] || { grep level=error /tmp/log || tail -n 1 /tmp/log; } | head -c 600';

/** It scrapes as the cluster operator's ServiceMonitor does, which drops no series. JSON is YAML too. */
function configOf({ scrapeInterval, labels }: AlertSettings, nodes: readonly string[]): string {
  const ms = milliseconds(scrapeInterval);
  const targets = nodes.map((node) => ({
    targets: [`${node}:${METRICS_PORT}`],
    labels: { ...TARGET_LABELS, pod: node, ...labels },
  }));
  return JSON.stringify({
    global: {
      scrape_interval: `${ms}ms`,
      scrape_timeout: `${Math.min(ms, SCRAPE_TIMEOUT_MS)}ms`,
      evaluation_interval: `${EVALUATION_MS}ms`,
    },
    rule_files: ['/tmp/rules.yml'],
    scrape_configs: [
      { job_name: 'aggregated', static_configs: targets },
      {
        job_name: 'detailed',
        metrics_path: '/metrics/detailed',
        params: { family: FAMILIES },
        static_configs: targets,
      },
    ],
  });
}

export interface RuleState {
  readonly lastError?: string;
  /** On Prometheus's clock, as are the scrapes. */
  readonly lastEvaluation: string;
  readonly alerts: readonly { readonly state: 'pending' | 'firing'; readonly labels: Record<string, string> }[];
}

export interface ScrapeTarget {
  readonly scrapeUrl: string;
  readonly health: 'up' | 'down' | 'unknown';
  readonly lastError: string;
  /** When the latest scrape began. */
  readonly lastScrape: string;
  /** In seconds. */
  readonly lastScrapeDuration: number;
}

export class Prometheus {
  constructor(
    private readonly machine: Sidecar,
    private readonly signal: AbortSignal,
  ) {}

  /** Plain node:http with no shared agent, which no proxy setting can send elsewhere. */
  #ask<T>(path: string, query: Record<string, string> = {}): Promise<T> {
    const target = { host: LOOPBACK, port: this.machine.port, agent: false };
    const call = get({ ...target, path: `/api/v1/${path}?${new URLSearchParams(query)}` });
    const answer = new Promise<IncomingMessage>((resolve, reject) => call.on('error', reject).on('response', resolve))
      .then((response) => json(response) as Promise<{ data: T; error?: string }>)
      .then(({ data, error }) => {
        if (error !== undefined) throw new EnvironmentError(`Prometheus refused a question: ${error}`);
        return data;
      });
    return withDeadline(answer, { what: 'answer from Prometheus', ms: 30_000, signal: this.signal }).finally(() =>
      call.destroy(),
    );
  }

  /** Returns its version once it serves. Two files may have groups of one name, so each group is called by its place. */
  async start(settings: AlertSettings, nodes: readonly string[]): Promise<string> {
    const groups = settings.groups?.map((group, index) => ({ ...group, name: String(index) }));
    await this.machine.run('write the alert rules', WRITE, 'rules.yml', JSON.stringify({ groups }));
    await this.machine.run("write Prometheus's settings", WRITE, 'prometheus.yml', configOf(settings, nodes));
    await this.machine.run('read the metrics once', WARM_UP, ...nodes);
    await this.machine.run('start Prometheus', START);
    const serves = async (): Promise<string> => {
      const words = await this.machine.run("read Prometheus's log", LAST_WORDS);
      if (words !== '') throw new AbortError(`Prometheus did not start: ${words}`);
      await this.rules();
      return (await this.#ask<{ version: string }>('status/buildinfo')).version;
    };
    return waitFor(serves, { what: 'answer from Prometheus', ms: 120_000, every: 500, signal: this.signal });
  }

  /** The alerting rules, in the order in which they were given. */
  async rules(): Promise<RuleState[]> {
    const { groups } = await this.#ask<{ groups: { name: string; rules: RuleState[] }[] }>('rules', { type: 'alert' });
    return groups.sort((a, b) => Number(a.name) - Number(b.name)).flatMap(({ rules }) => rules);
  }

  async targets(): Promise<ScrapeTarget[]> {
    return (await this.#ask<{ activeTargets: ScrapeTarget[] }>('targets')).activeTargets;
  }

  /** In milliseconds since 1970. An engine in a VM has a clock of its own. */
  async now(): Promise<number> {
    return 1000 * (await this.#ask<{ result: [number] }>('query', { query: 'time()' })).result[0];
  }

  /** Whether any series has ever matched. */
  async has(selector: string): Promise<boolean> {
    return (await this.#ask<string[]>('label/__name__/values', { 'match[]': selector })).length > 0;
  }
}
