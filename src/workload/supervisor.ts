// Keeps the parts of a program running, as a kubelet keeps the containers of a pod.
import { messageOf } from '../base/errors.js';
import type { Exit, Life, Part, Print, RestartPolicy } from '../base/life.js';
import { hold } from '../base/wait.js';
import { LONGEST_BACK_OFF_MS } from '../history/events.js';

const FIRST_BACK_OFF_MS = 10_000;
/** A life of this length ends the back-off. */
const SETTLED_MS = 600_000;

/** The first restart comes at once, and the next ones after 10 s, 20 s, 40 s and so on. */
export function backOffAfter(restarts: number): number {
  return restarts === 0 ? 0 : Math.min(LONGEST_BACK_OFF_MS, FIRST_BACK_OFF_MS * 2 ** (restarts - 1));
}

export interface Ending extends Exit {
  readonly part: Part;
  /** The lab had begun to end it. */
  readonly isAsked: boolean;
}

interface Supervision {
  /** It overrides each part's own. */
  readonly restart: RestartPolicy | undefined;
  printOf(part: Part): Print;
  restarting(exit: Exit & { readonly part: Part; readonly livedMs: number; readonly backOffMs: number }): void;
}

export class Supervisor {
  /** The first part that is gone for good takes the others with it. Resolves to how that one ended, once all have. */
  readonly ended: Promise<Ending>;
  readonly #lives = new Map<Part, Life>();
  readonly #restarts = new Map<Part, number>();
  readonly #asked = new AbortController();
  /** The lives that were not over yet when the lab ended them. */
  readonly #endedByLab = new Set<Life>();

  private constructor(
    lives: readonly (readonly [Part, Life])[],
    private readonly supervision: Supervision,
  ) {
    const endings = lives.map(([part, life]) => this.#keep(part, life));
    this.ended = Promise.race(endings).then(async (first) => {
      this.end(true);
      return (await Promise.all(endings)).find(({ isAsked }) => !isAsked) ?? first;
    });
  }

  static async start(parts: readonly Part[], supervision: Supervision): Promise<Supervisor> {
    const started = parts.map(async (part) => [part, await part.start(supervision.printOf(part))] as const);
    return new Supervisor(await Promise.all(started), supervision);
  }

  async #keep(part: Part, first: Life): Promise<Ending> {
    const { signal } = this.#asked;
    const { restart = part.restart, printOf, restarting } = this.supervision;
    for (let life = first; ; ) {
      const began = performance.now();
      this.#lives.set(part, life);
      if (signal.aborted) this.end(true);
      const exit = await life.ended;
      const isAsked = this.#endedByLab.has(life);
      if (isAsked || !(restart === 'always' || (restart === 'on-failure' && !exit.isClean)))
        return { ...exit, part, isAsked };
      const livedMs = Math.round(performance.now() - began);
      const restarts = livedMs > SETTLED_MS ? 0 : (this.#restarts.get(part) ?? 0);
      this.#restarts.set(part, restarts + 1);
      restarting({ ...exit, part, livedMs, backOffMs: backOffAfter(restarts) });
      try {
        await hold(backOffAfter(restarts), signal);
        signal.throwIfAborted();
        life = await part.start(printOf(part));
      } catch (error) {
        const how = signal.aborted ? exit.how : `${exit.how}, and could not be started again (${messageOf(error)})`;
        return { how, isClean: false, part, isAsked: signal.aborted };
      }
    }
  }

  /** The next exit of each part counts as its first. */
  resetBackOff(): void {
    this.#restarts.clear();
  }

  /** Nothing is started again from now on. Politely, each part gets SIGTERM and its grace first. */
  end(isPolite: boolean): void {
    this.#asked.abort();
    for (const life of this.#lives.values()) {
      if (life.hasExited) continue;
      this.#endedByLab.add(life);
      if (isPolite) life.terminate();
      else life.kill();
    }
  }
}
