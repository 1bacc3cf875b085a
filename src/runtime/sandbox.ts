// What the lab asks of an engine in order to run a team's containers, apart from any that the team runs itself.
import type { Part } from '../base/life.js';

/** Its name begins so, and its images go with it. */
export const SANDBOX_PREFIX = 'quorum-lab-service-';

export interface Invocation {
  readonly cwd: string | undefined;
  readonly env: NodeJS.ProcessEnv;
  readonly signal: AbortSignal;
}

export interface GatewayPlan {
  /** The names under which containers on the sandbox's network find it. */
  readonly aliases: readonly string[];
  /** For each of its ports, the one on this machine's loopback that it leads to. */
  readonly ports: ReadonlyMap<number, number>;
  /** What the sandbox's volume holds at first, by name. */
  readonly files: Readonly<Record<string, Buffer>>;
}

/** All that is made for it has its labels, and is removed with it, or when the lab dies. */
export interface Sandbox {
  /** Also the name of its network, of its volume and of its Compose project. */
  readonly id: string;
  readonly labels: Readonly<Record<string, string>>;
  /** With these, Docker's own tools find its containers. */
  readonly variables: Readonly<Record<string, string>>;
  /** Makes its network, its volume and the gateway. Returns the gateway's address. */
  open(gateway: GatewayPlan, signal: AbortSignal): Promise<string>;
  /** The project as Compose resolves it. Nothing is started. */
  readProject(files: readonly string[], services: readonly string[], invocation: Invocation): Promise<unknown>;
  /** Starts a project, and returns the containers of these services. Their first `start` only follows them. */
  startProject(
    project: object,
    services: readonly string[],
    invocation: Invocation,
  ): Promise<(Part & { name: string })[]>;
  /** Runs `docker create`. The container also joins the sandbox's network, unless it has the engine's own. */
  create(command: readonly string[], invocation: Invocation): Promise<Part>;
  /** A port of the engine's loopback that nothing here uses. */
  freePort(): Promise<number>;
  /** The port of this machine's loopback that leads to one of the engine's. */
  reach(port: number): Promise<number>;
  remove(): Promise<void>;
}
