// What a `client` and a `service` share: how a user's program is started, logged and ended.
import { appendFileSync, mkdirSync } from 'node:fs';
import type { Part, Print, RestartPolicy } from '../base/life.js';
import { hidden } from '../base/secrets/hide.js';
import { withDeadline } from '../base/wait.js';
import { type ConnectionUrls, type Endpoint, urlOf } from '../scenario/endpoint.js';
import { PLUGIN_PROTOCOLS } from '../scenario/protocols.js';
import type { StepOf } from '../scenario/steps.js';
import { expand, urlsVariable, type Variables } from '../scenario/variables.js';
import { environmentOf } from './inherited.js';
import { startProcess } from './process.js';
import type { ClientContext } from './reconnecting-client.js';
import { Supervisor } from './supervisor.js';

const LAST_LINES = 50;

/** What a program is told, and where its files go. */
export interface ProgramSetUp {
  /** Where it is to connect. */
  readonly endpoints: readonly Endpoint[];
  readonly management: Endpoint;
  /** For the protocols of plugins, which go straight to each node. */
  readonly others: readonly ConnectionUrls[];
  readonly vhost: string;
  readonly queue: string;
  /** A folder of its own, which outlives its restarts. */
  readonly state: string;
  readonly log: string;
}

/** With `authority`, the file of that, the endpoints speak TLS. */
export function variablesOf(setUp: ProgramSetUp, start: number, authority = ''): Variables {
  const { endpoints, management, others, vhost, queue, state } = setUp;
  const urls = endpoints.map(
    (endpoint) => `${urlOf(endpoint).replace(':', authority ? 's:' : ':')}/${encodeURIComponent(vhost)}`,
  );
  const { host, port, username, password } = endpoints[0] as Endpoint;
  const ofPlugins = PLUGIN_PROTOCOLS.map((protocol) => [
    urlsVariable(protocol),
    others.flatMap((node) => node[protocol] ?? []).join(','),
  ]);
  return {
    QUORUM_LAB_URL: urls[0] ?? '',
    QUORUM_LAB_URLS: urls.join(','),
    QUORUM_LAB_ADDRESSES: endpoints.map((each) => `${each.host}:${each.port}`).join(','),
    QUORUM_LAB_HOST: host,
    QUORUM_LAB_PORT: String(port),
    QUORUM_LAB_USER: username,
    QUORUM_LAB_PASSWORD: password,
    QUORUM_LAB_VHOST: vhost,
    QUORUM_LAB_QUEUE: queue,
    QUORUM_LAB_MANAGEMENT_URL: urlOf(management),
    ...(Object.fromEntries(ofPlugins) as Record<ReturnType<typeof urlsVariable>, string>),
    QUORUM_LAB_CA_FILE: authority,
    QUORUM_LAB_STATE: state,
    QUORUM_LAB_LIFE: String(start),
  };
}

/** The line that best says why a program ended. A stack trace has its message among other lines that speak of errors. */
export function exitReasonIn(lines: readonly string[]): string {
  const patterns = [/^\S*(error|exception)\S*( \[\w+\])?: /i, /error|exception/i, /./];
  const line = patterns.map((pattern) => lines.findLast((each) => pattern.test(each))).find(Boolean);
  return (line ?? '').slice(0, 300);
}

/** A user's own program. The lab starts it, logs what it prints, and records how it ends. */
export abstract class UserProgram<Verb extends 'client' | 'service' = 'client' | 'service'> {
  readonly client: number;
  /** It has said, since it last started, that it has done all its work. */
  protected isDone = false;
  protected starts = 0;
  #running: { readonly supervisor: Supervisor; readonly ended: Promise<void> } | undefined;

  constructor(
    protected readonly context: Pick<ClientContext, 'history' | 'identities' | 'nextClient'>,
    readonly step: StepOf<Verb>,
    protected readonly setUp: ProgramSetUp,
  ) {
    this.client = context.nextClient();
  }

  /** It also runs while it waits to be restarted. */
  get isRunning(): boolean {
    return this.#running !== undefined;
  }

  /** Resolves when it has exited, and nothing restarts it. */
  get ended(): Promise<void> {
    return this.#running?.ended ?? Promise.resolve();
  }

  /** Starts it, or starts it again. */
  abstract run(): Promise<void>;

  /** The lab's variables, and those of the step's `env`. */
  protected withGiven(own: Variables): Record<string, string> {
    const given = Object.entries(this.step.args.env ?? {}).map(([name, value]) => [name, expand(value, own)]);
    return { ...own, PYTHONUNBUFFERED: '1', ...Object.fromEntries(given) };
  }

  /** The program as a process of this machine. */
  protected asProcess(variablesFor: (start: number) => Record<string, string>): Part {
    const { args } = this.step;
    mkdirSync(this.setUp.state, { recursive: true });
    const env = (): NodeJS.ProcessEnv => ({ ...environmentOf(args), ...variablesFor(++this.starts) });
    return { start: (print) => startProcess(args.run ?? [], { cwd: args.cwd, env: env() }, print) };
  }

  protected recordStart(): void {
    this.context.history.record({ type: 'program', client: this.client, step: this.step.number });
  }

  protected log(line: string): void {
    try {
      appendFileSync(this.setUp.log, `${line}\n`);
    } catch {
      // The history is in the same folder, and ends the run when it cannot be written either.
    }
  }

  /** `takes` hears each line of its standard output, and returns true for one that is not for the log. */
  protected async supervise(
    parts: readonly Part[],
    { restart, takes }: { restart?: RestartPolicy | undefined; takes?: (line: string, isWhole: boolean) => boolean },
  ): Promise<void> {
    const { client } = this;
    const { history } = this.context;
    const lastLines = new Map<Part, string[]>();
    const nameOf = ({ name }: Part): string => (parts.length > 1 ? `${name} | ` : '');
    const lastWordsOf = (part: Part): string => {
      const reason = exitReasonIn(lastLines.get(part) ?? []);
      return reason === '' && parts.length > 1 ? `${part.name} printed nothing` : nameOf(part) + reason;
    };
    const printOf = (part: Part): Print => {
      const lines: string[] = [];
      lastLines.set(part, lines);
      return (printed, { isStdout, isWhole }) => {
        if (isStdout && takes?.(printed, isWhole)) return;
        const line = hidden(printed);
        if (line.trim() !== '' && lines.push(line.trim()) > LAST_LINES) lines.shift();
        this.log(nameOf(part) + line);
      };
    };
    this.isDone = false;
    const supervisor = await Supervisor.start(parts, {
      restart,
      printOf,
      restarting: ({ part, how, livedMs, backOffMs }) =>
        history.record({ type: 'restarting', client, how, lastWords: lastWordsOf(part), livedMs, backOffMs }),
    });
    const ended = supervisor.ended.then(({ part, how, isClean, isAsked }) => {
      this.#running = undefined;
      const isDone = this.isDone && isClean;
      history.record({ type: 'exited', client, how, isAsked, isDone, lastWords: lastWordsOf(part) });
    });
    this.#running = { supervisor, ended };
  }

  /** Real faults come too far apart for one to lengthen the back-off of the next. */
  resetBackOff(): void {
    this.#running?.supervisor.resetBackOff();
  }

  /** Returns once it is gone and all that it printed is recorded. Only a crash that a step asks for is not polite. */
  async close(isPolite: boolean): Promise<void> {
    const running = this.#running;
    if (!running) return;
    running.supervisor.end(isPolite);
    await withDeadline(running.ended, { what: `end of the program of step ${this.step.number}`, ms: 70_000 });
  }
}
