// A user's program, whether it is a process or a container.

/** How long a program has between SIGTERM and SIGKILL. */
export const GRACE_MS = 5000;

export interface Exit {
  /** Completes "it exited with ...". */
  readonly how: string;
  readonly isClean: boolean;
}

/** From one start to its exit. */
export interface Life {
  /** Resolves once it is gone and all that it printed has been passed on. */
  readonly ended: Promise<Exit>;
  /** Whether it has exited, which can be well before `ended`. */
  readonly hasExited: boolean;
  /** SIGTERM, and SIGKILL if it is still there after its grace. */
  terminate(): void;
  kill(): void;
}

/** A last line with no end may have been cut short by a kill. */
export type Print = (line: string, about: { readonly isStdout: boolean; readonly isWhole: boolean }) => void;

export type RestartPolicy = 'always' | 'on-failure' | 'never';

/** One process or container of a program. */
export interface Part {
  /** Only where a program has several. */
  readonly name?: string | undefined;
  /** What its own file or command asks for. */
  readonly restart?: RestartPolicy | undefined;
  start(print: Print): Promise<Life>;
}
