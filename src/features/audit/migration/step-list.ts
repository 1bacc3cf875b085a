/** The steps of a plan's scenario as they are written, and where each comes from. Steps count from 1. */
export class StepList {
  readonly steps: object[] = [];
  /** The lines of the runbook that each step runs. The other steps are the lab's own. */
  readonly lines = new Map<number, number[]>();
  /** What it means if one of the lab's own steps fails. */
  readonly meanings = new Map<number, string>();
  /** The number of the first step of the stage that is being written. */
  stageStart = 1;

  /** The number that the next step gets. */
  get next(): number {
    return this.steps.length + 1;
  }

  add(step: object, meaning?: string): number {
    if (meaning !== undefined) this.meanings.set(this.next, meaning);
    return this.steps.push(step);
  }

  /** Returns the name that it gives the step. */
  addNamed(kind: string, step: object): string {
    const as = `${kind}-${this.next}`;
    this.add({ ...step, as });
    return as;
  }

  addFor(line: number, step: object): void {
    this.lines.set(this.add(step), [line]);
  }
}
