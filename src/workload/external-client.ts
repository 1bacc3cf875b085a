import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, mkdirSync } from 'node:fs';
import type { Readable } from 'node:stream';
import { stripVTControlCharacters } from 'node:util';
import { EnvironmentError, messageOf } from '../base/errors.js';
import { hidden, knownIn, UNMISTAKABLE } from '../base/secrets/hide.js';
import { withDeadline } from '../base/wait.js';
import { type ConnectionUrls, type Endpoint, urlOf } from '../scenario/endpoint.js';
import { PLUGIN_PROTOCOLS } from '../scenario/protocols.js';
import type { StepOf } from '../scenario/steps.js';
import { expand, urlsVariable, type Variables } from '../scenario/variables.js';
import { inherited } from './inherited.js';
import type { ClientContext } from './reconnecting-client.js';

const GRACE_MS = 5000;
const LONGEST_LINE = 10_000;

export interface Surroundings {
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

function variablesOf({ endpoints, management, others, vhost, queue, state }: Surroundings, life: number): Variables {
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
    QUORUM_LAB_LIFE: String(life),
  };
}

/** The line that best says why a program ended. A stack trace has its message among other lines that speak of errors. */
export function lastWordsIn(lines: readonly string[]): string {
  const patterns = [/^\S*(error|exception)\S*( \[\w+\])?: /i, /error|exception/i, /./];
  const line = patterns.map((pattern) => lines.findLast((each) => pattern.test(each))).find(Boolean);
  return (line ?? '').slice(0, 300);
}

/**
 * Every line that begins with the verb is a claim, whatever follows. One that was passed over for its form would be a
 * message whose loss nobody looks for.
 */
export function claimIn(line: string, verb: 'sent' | 'processed'): { id: string; receipt?: string } | undefined {
  const [, said, rest] = /^(\S+)\s+(.+)$/s.exec(stripVTControlCharacters(line).trim()) ?? [];
  if (said !== verb || rest === undefined) return undefined;
  const [, id, receipt] = (verb === 'processed' && /^(\S+)\s+(\S+)$/.exec(rest)) || [];
  return id !== undefined && receipt !== undefined ? { id, receipt } : { id: rest };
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
function signalGroup({ pid }: ChildProcess, signal: NodeJS.Signals): void {
  try {
    if (pid !== undefined) process.kill(-pid, signal);
  } catch {
    // It has no member left.
  }
}

/** A user's own program. The lab starts it, ends it, and records what it says. */
export class ExternalProcess<Verb extends 'client' | 'service' = 'client'> {
  readonly client: number;
  #lives = 0;
  #life: { readonly child: ChildProcess; readonly ended: Promise<void>; isAsked: boolean } | undefined;

  constructor(
    private readonly context: Pick<ClientContext, 'history' | 'nextClient'>,
    readonly step: StepOf<Verb>,
    private readonly surroundings: Surroundings,
  ) {
    this.client = context.nextClient();
  }

  get isRunning(): boolean {
    return this.#life !== undefined;
  }

  /** Resolves when the life that is under way is over. */
  get ended(): Promise<void> {
    return this.#life?.ended ?? Promise.resolve();
  }

  async run(): Promise<void> {
    const {
      run: [program = '', ...args],
      cwd,
      env = {},
      to,
    } = this.step.args;
    const reports = this.step.verb === 'client' && (to ? 'sent' : 'processed');
    const { client, surroundings } = this;
    const { history } = this.context;
    mkdirSync(surroundings.state, { recursive: true });
    const own = variablesOf(surroundings, ++this.#lives);
    const given = Object.fromEntries(Object.entries(env).map(([name, value]) => [name, expand(value, own)]));
    const child = spawn(program, args, {
      cwd,
      env: { ...inherited(), ...own, PYTHONUNBUFFERED: '1', ...given },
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

    let isDone = false;
    let hasBadId = false;
    const said: string[] = [];
    const note = (printed: string): void => {
      const line = hidden(printed);
      if (line.trim() !== '' && said.push(line.trim()) > 50) said.shift();
      try {
        appendFileSync(surroundings.log, `${line}\n`);
      } catch {
        // The history is in the same folder, and ends the run when it cannot be written either.
      }
    };
    eachLine(child.stderr, note);
    eachLine(child.stdout, (line, isWhole) => {
      const claim = isWhole && reports && claimIn(line, reports);
      if (!claim) note(line);
      else if (knownIn(line, UNMISTAKABLE).length === 0) history.record({ type: 'claim', client, ...claim });
      else {
        // Such an id can be neither recorded nor changed, and without it a loss could go unseen.
        const reason = `its program said "${hidden(line).slice(0, 300)}", and a message's id cannot hold a secret`;
        if (!hasBadId) history.record({ type: 'abandoned', step: this.step.number, reason });
        hasBadId = true;
        note(line);
      }
      isDone ||= reports !== false && line === 'done';
    });
    let wasAsked = false;
    child.on('exit', () => {
      wasAsked = this.#life?.isAsked ?? false;
      signalGroup(child, 'SIGKILL');
      keeper.kill('SIGKILL');
      // Something that left the group may hold the pipes open for ever.
      setTimeout(() => [child.stdout.destroy(), child.stderr.destroy()], GRACE_MS).unref();
    });
    const ended = once(child, 'close').then(([code, signal]) => {
      this.#life = undefined;
      history.record({
        type: 'exited',
        client,
        how: signal ?? `code ${code}`,
        isAsked: wasAsked,
        isDone: isDone && code === 0,
        lastWords: lastWordsIn(said),
      });
    });
    this.#life = { child, ended, isAsked: false };
  }

  /** Returns once it is gone and all that it printed is recorded. Politely, it gets SIGTERM and a few seconds first. */
  async close(isPolite: boolean): Promise<void> {
    const life = this.#life;
    if (!life) return;
    life.isAsked = true;
    const hasExited = (): boolean => life.child.exitCode !== null || life.child.signalCode !== null;
    if (isPolite && !hasExited()) {
      signalGroup(life.child, 'SIGTERM');
      await withDeadline(life.ended, { what: 'exit', ms: GRACE_MS }).catch(() => undefined);
    }
    if (!hasExited()) signalGroup(life.child, 'SIGKILL');
    await withDeadline(life.ended, { what: `end of ${this.step.args.run[0]}`, ms: 30_000 });
  }
}
