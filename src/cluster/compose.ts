import type { Engine } from '../engine/engine.js';
import { runProgram } from '../engine/set-up.js';
import { packagePath } from '../package.js';
import type { Need } from '../scenario/needs.js';

export interface Project {
  readonly name: string;
  /** Each adds the file of its name to compose.yaml. */
  readonly needs: readonly Need[];
  readonly variables: Record<string, string>;
}

/** Variables of the user's shell that would change the project, its file or its engine. */
const FOREIGN = /^(COMPOSE_|QUORUM_LAB_|RABBITMQ_|DOCKER_CONTEXT$|DOCKER_DEFAULT_PLATFORM$)/;

/** Compose is detached from the terminal: Ctrl-C in mid-`up` would leave it creating what the lab is removing. */
export async function compose(
  engine: Engine,
  { name, needs, variables }: Project,
  args: readonly string[],
): Promise<void> {
  const inherited = Object.entries(process.env).filter(([variable]) => !FOREIGN.test(variable));
  const files = ['compose', ...needs].flatMap((file) => ['--file', packagePath('compose', `${file}.yaml`)]);
  const options = ['--project-name', name, ...files, '--profile', 'large'];
  await runProgram([...engine.compose.command, ...options, ...args], {
    ms: 120_000,
    detached: true,
    extendEnv: false,
    env: { ...Object.fromEntries(inherited), ...variables, DOCKER_HOST: engine.endpoint.host },
  });
}
