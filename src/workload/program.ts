// What a `client` and a `service` share: how a user's program is started, logged and ended.
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, mkdirSync } from 'node:fs';
import type { Readable } from 'node:stream';
import { EnvironmentError, messageOf } from '../base/errors.js';
import { hidden } from '../base/secrets/hide.js';
import { withDeadline } from '../base/wait.js';
import { type ConnectionUrls, type Endpoint, urlOf } from '../scenario/endpoint.js';
import { PLUGIN_PROTOCOLS } from '../scenario/protocols.js';
import type { StepOf } from '../scenario/steps.js';
import { expand, urlsVariable, type Variables } from '../scenario/variables.js';
import { environmentOf } from './inherited.js';
import type { ClientContext } from './reconnecting-client.js';

const GRACE_MS = 5000;
const LONGEST_LINE = 10_000;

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

function variablesOf({ endpoints, management, others, vhost, queue, state }: ProgramSetUp, start: number): Variables {
  const urls = endpoints.map((endpoint) => `${urlOf(endpoint)}/${encodeURIComponent(vhost)}`);
  const { host, port, username, password } = endpoints[0] as Endpoint;
  const ofPlugins = PLUGIN_PROTOCOLS.map((protocol) => [
    urlsVariable(protocol),
    others.flatMap((node) => node[protocol] ?? []).join(','),
  ]);
  return {
    QUORUM_LAB_URL: urls[0] ?? '',
    QUORUM_LAB_URLS: urls.join(','),
    QUORUM_LAB_HOST: host,
    QUORUM_LAB_PORT: String(port),
    QUORUM_LAB_USER: username,
    QUORUM_LAB_PASSWORD: password,
    QUORUM_LAB_VHOST: vhost,
    QUORUM_LAB_QUEUE: queue,
    QUORUM_LAB_MANAGEMENT_URL: urlOf(management),
    ...(Object.fromEntries(ofPlugins) as Record<ReturnType<typeof urlsVariable>, string>),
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

/** A last line with no end may have been cut short by a kill, and "sent 12" is not "sent 123". */
function eachLine(stream: Readable, take: (line: string, isWhole: boolean) => void): void {
  let rest = '';
  stream.setEncoding('utf8').on('data', (text: string) => {
    const lines = (rest + text).split('\n');
    rest = (lines.pop() ?? '').slice(0, LONGEST_LINE);
    for (const line of lines) take(line.trimEnd(), true);
  });
  stream.on('end', () => rest && take(rest, false));
}

/** The group holds whatever the program started, as `npm run` or a shell does. */
export function signalGroup({ pid }: Pick<ChildProcess, 'pid'>, signal: NodeJS.Signals): void {
  try {
    if (pid !== undefined) process.kill(-pid, signal);
  } catch {
    // It has no member left.
  }
}

interface Running {
  readonly child: ChildProcess;
  readonly ended: Promise<void>;
  /** The lab has begun to end it. */
  isAsked: boolean;
}

/** A user's own program. The lab starts it, logs what it prints, and records how it ends. */
export abstract class UserProgram<Verb extends 'client' | 'service' = 'client' | 'service'> {
  readonly client: number;
  /** It has said, since it last started, that it has done all its work. */
  protected isDone = false;
  #starts = 0;
  #running: Running | undefined;

  constructor(
    protected readonly context: Pick<ClientContext, 'history' | 'identities' | 'nextClient'>,
    readonly step: StepOf<Verb>,
    protected readonly setUp: ProgramSetUp,
  ) {
    this.client = context.nextClient();
  }

  get isRunning(): boolean {
    return this.#running !== undefined;
  }

  /** Resolves when the process that runs now has exited. */
  get ended(): Promise<void> {
    return this.#running?.ended ?? Promise.resolve();
  }

  /** Starts it, or starts it again. */
  abstract run(): Promise<void>;

  /** All the variables of its present life. */
  protected environment(endpoints: readonly Endpoint[]): NodeJS.ProcessEnv {
    const own = variablesOf({ ...this.setUp, endpoints }, this.#starts);
    const given = Object.entries(this.step.args.env ?? {}).map(([name, value]) => [name, expand(value, own)]);
    return { ...environmentOf(this.step.args), ...own, PYTHONUNBUFFERED: '1', ...Object.fromEntries(given) };
  }

  /** `takes` hears each line of its standard output, and returns true for one that is not for the log. */
  protected async spawn(
    endpoints: readonly Endpoint[],
    takes?: (line: string, isWhole: boolean) => boolean,
  ): Promise<void> {
    const {
      run: [program = '', ...args],
      cwd,
    } = this.step.args;
    const { client, setUp } = this;
    const { history } = this.context;
    mkdirSync(setUp.state, { recursive: true });
    this.#starts++;
    const child = spawn(program, args, {
      cwd,
      env: this.environment(endpoints),
      detached: true,
      stdio: ['ignore', 'pipe', 'pipe'],
    });
    await once(child, 'spawn').catch((error: unknown) => {
      throw new EnvironmentError(`${program} cannot be started in ${cwd ?? process.cwd()}: ${messageOf(error)}`);
    });
    // If the lab is killed, this pipe closes, and the program does not outlive it.
    const keeper = spawn('sh', ['-c', 'read _; kill -9 "-$0"', String(child.pid)], {
      detached: true,
      stdio: ['pipe', 'ignore', 'ignore'],
    });
    keeper.on('error', () => {});
    history.record({ type: 'program', client, step: this.step.number });

    this.isDone = false;
    const lastLines: string[] = [];
    const log = (printed: string): void => {
      const line = hidden(printed);
      if (line.trim() !== '' && lastLines.push(line.trim()) > 50) lastLines.shift();
      try {
        appendFileSync(setUp.log, `${line}\n`);
      } catch {
        // The history is in the same folder, and ends the run when it cannot be written either.
      }
    };
    eachLine(child.stderr, log);
    eachLine(child.stdout, (line, isWhole) => {
      if (!takes?.(line, isWhole)) log(line);
    });
    let wasAsked = false;
    child.on('exit', () => {
      wasAsked = this.#running?.isAsked ?? false;
      signalGroup(child, 'SIGKILL');
      keeper.kill('SIGKILL');
      // Something that left the group may hold the pipes open for ever.
      setTimeout(() => [child.stdout.destroy(), child.stderr.destroy()], GRACE_MS).unref();
    });
    const ended = once(child, 'close').then(([code, signal]) => {
      this.#running = undefined;
      history.record({
        type: 'exited',
        client,
        how: signal ?? `code ${code}`,
        isAsked: wasAsked,
        isDone: this.isDone && code === 0,
        lastWords: exitReasonIn(lastLines),
      });
    });
    this.#running = { child, ended, isAsked: false };
  }

  /** Returns once it is gone and all that it printed is recorded. Politely, it gets SIGTERM and a few seconds first. */
  async close(isPolite: boolean): Promise<void> {
    const running = this.#running;
    if (!running) return;
    running.isAsked = true;
    const { child, ended } = running;
    const hasExited = (): boolean => child.exitCode !== null || child.signalCode !== null;
    if (isPolite && !hasExited()) {
      signalGroup(child, 'SIGTERM');
      await withDeadline(ended, { what: 'exit', ms: GRACE_MS }).catch(() => undefined);
    }
    if (!hasExited()) signalGroup(child, 'SIGKILL');
    await withDeadline(ended, { what: `end of ${this.step.args.run[0]}`, ms: 30_000 });
  }
}
