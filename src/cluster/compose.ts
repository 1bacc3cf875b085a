import { runCompose } from '../engine/compose-program.js';
import type { Engine } from '../engine/engine.js';
import type { Need } from '../scenario/needs.js';

export interface Project {
  readonly name: string;
  /** Each adds the file of its name to compose.yaml. */
  readonly needs: readonly Need[];
  readonly variables: Record<string, string>;
}

/** Compose is detached from the terminal: Ctrl-C in mid-`up` would leave it creating what the lab is removing. */
export function compose(engine: Engine, { name, needs, variables }: Project, args: readonly string[]): Promise<void> {
  const project = { name, files: ['compose', ...needs], variables };
  return runCompose(engine, project, ['--profile', 'large', ...args], { ms: 120_000, detached: true });
}
