import { figure, inert, printable } from '../base/formatting.js';
import { hidden } from '../base/secrets/hide.js';
import type { Check } from '../check/verdict.js';
import { columns } from '../report/layout.js';
import { checkLine } from '../report/terminal.js';
import type { Progress, Snapshot } from '../run/progress.js';
import type { RuntimeChoice } from '../runtime/set-up.js';
import { confirm } from './confirm.js';
import { styleOf, write } from './output.js';

const MOST_QUEUES_SHOWN = 8;
const REDRAW_MS = 200;
const REMIND_MS = 10_000;

/** Only a terminal has a panel, and its library is slow to load. */
const panels = process.stderr.isTTY && process.env.TERM !== 'dumb' ? await import('log-update') : undefined;

export interface Consent {
  readonly install: boolean;
  readonly yes?: boolean | undefined;
  /** What the flags of runtime-flags.ts come to. */
  readonly runtimeChoice?: RuntimeChoice | undefined;
}

export interface DisplayFlags extends Consent {
  /** For a scenario that the lab wrote itself, with a check for each of many queues. */
  readonly hidesPasses?: boolean;
}

/** Progress on stderr: a panel that is redrawn on a terminal, plain lines anywhere else. */
export class Display implements Progress {
  readonly #panel = panels?.createLogUpdate(process.stderr, { showCursor: true });
  readonly runtimeChoice: RuntimeChoice | undefined;
  readonly #started = performance.now();
  readonly #said = new Set<string>();
  #snapshot: (() => Snapshot) | undefined;
  #timer: NodeJS.Timeout | undefined;
  #phase = '';
  #isAllowed: boolean;

  constructor(
    readonly signal: AbortSignal,
    private readonly consent: DisplayFlags,
  ) {
    this.runtimeChoice = consent.runtimeChoice;
    this.#isAllowed = consent.yes === true || !(process.stdin.isTTY && process.stderr.isTTY);
    signal.addEventListener('abort', () => this.note('Interrupted: cleaning up'));
  }

  #write(text: string): void {
    this.#panel?.clear();
    write(process.stderr, `${text}\n`);
  }

  #stamped(text: string): string {
    return `${((performance.now() - this.#started) / 1000).toFixed(1).padStart(6)} s  ${printable(hidden(text))}`;
  }

  /** A suite would repeat some notes for each of its runs. */
  note(text: string): void {
    if (!this.#said.has(text)) this.#write(this.#stamped(text));
    this.#said.add(text);
  }

  phase(text: string): void {
    this.#phase = text;
    this.#write(this.#stamped(this.#panel ? text : this.#withCounts(text)));
    if (!this.#panel) this.#timer?.refresh();
  }

  check(check: Check): void {
    if (check.verdict === 'pass' && this.consent.hidesPasses) return;
    this.#write(checkLine(check, styleOf(process.stderr)));
  }

  watch(snapshot: (() => Snapshot) | undefined): void {
    clearInterval(this.#timer);
    this.#panel?.clear();
    this.#snapshot = snapshot;
    this.#timer = snapshot && setInterval(() => this.#redraw(snapshot()), this.#panel ? REDRAW_MS : REMIND_MS).unref();
  }

  #withCounts(text: string): string {
    const { nodes = [], queues = [], count } = this.#snapshot?.() ?? {};
    if (nodes.length === 0) return text;
    const sum = (what: 'confirmed' | 'delivered'): string =>
      figure(queues.reduce((all, queue) => all + queue[what], 0));
    const counts = count ?? `${sum('confirmed')} confirmed, ${sum('delivered')} delivered`;
    return `${text}  [${nodes.map(({ name, state }) => `${name} ${state}`).join(', ')}; ${counts}]`;
  }

  #redraw({ nodes, queues, count }: Snapshot): void {
    if (nodes.length === 0) return;
    if (!this.#panel) {
      this.#write(this.#stamped(this.#withCounts(`${this.#phase} (still going on)`)));
      return;
    }
    const rows = queues
      .slice(0, MOST_QUEUES_SHOWN)
      .map(({ key, confirmed, refused, delivered }) => [key, ...[confirmed, refused, delivered].map(figure)]);
    const counts = count ?? (rows.length > 0 ? columns([['', 'confirmed', 'refused', 'delivered'], ...rows], 1) : '');
    this.#panel(
      `\n${this.#stamped(nodes.map(({ name, state }) => `${name} ${state}`).join('   '))}\n${inert(counts).replace(/^/gm, ' '.repeat(10))}`,
    );
  }

  /** One yes covers all that this command installs, each part of which is still announced. */
  async mayInstall(what: string): Promise<boolean> {
    if (!this.consent.install) return false;
    if (!this.#isAllowed) {
      const question = `quorum-lab needs ${what}.\nInstall that, and the Compose and images that it may need next?`;
      this.#isAllowed = await confirm(question, this.signal);
    }
    if (this.#isAllowed) this.note(`Installing ${what}`);
    return this.#isAllowed;
  }
}
