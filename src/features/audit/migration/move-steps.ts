// Turns a runbook's calls of move.erl into steps.
import type { FieldTable } from '../../../base/field-table.js';
import { pathInNode } from '../../../scenario/ctl.js';
import type { Refuse } from './admit.js';
import { type MoveCall, wordsOfCall } from './erlang.js';
import { labMovesFile, type MovesFile, readMovesFile } from './moves-file.js';
import { modelOf, type Production } from './production.js';
import { isKnownProgram } from './programs.js';
import { FILES, type Folder } from './runbook.js';

export interface MoveStep {
  readonly step: object;
  /** The vhost that it may make. */
  readonly holding: string | undefined;
  /** Of a "move": how many queues its batch has in the lab, and in the plan. */
  readonly moved: { readonly rehearsed: number; readonly planned: number } | undefined;
}

interface MoveFiles {
  readonly program: string;
  readonly plan: MovesFile;
  readonly lab: MovesFile;
}

export class MoveSteps {
  #files: MoveFiles | undefined;
  /** A scenario would be too large with the files in each step. */
  readonly #nodesWithFiles = new Set<string>();

  /** `admit` gives the part of some definitions that the lab declares. */
  constructor(
    private readonly production: Production,
    private readonly folder: Folder,
    private readonly admit: (text: string, refuse: Refuse) => Record<string, FieldTable[]>,
  ) {}

  /** A node that starts again may be in a new container. */
  forgetFiles(): void {
    this.#nodesWithFiles.clear();
  }

  stepOf(call: MoveCall, nodes: readonly string[], refuse: Refuse): MoveStep {
    this.#files ??= this.#read(refuse);
    const { program, plan, lab } = this.#files;
    const run = wordsOfCall({ ...call, program: pathInNode(call.program), file: pathInNode(call.file) });
    const files = nodes.some((node) => !this.#nodesWithFiles.has(node)) && {
      files: { [call.program]: program, [call.file]: lab },
    };
    for (const node of nodes) this.#nodesWithFiles.add(node);
    const [planned, rehearsed] = [plan, lab].map(({ batches }) => batches[Number(call.batch) - 1]);
    const sizeOf = (batch: typeof planned): number => batch?.declare.queues?.length ?? 0;
    return {
      step: { ctl: { node: nodes, run, ...files } },
      holding: planned?.holding,
      moved: call.verb === 'move' ? { rehearsed: sizeOf(rehearsed), planned: sizeOf(planned) } : undefined,
    };
  }

  #read(refuse: Refuse): MoveFiles {
    const { folder } = this;
    const program = folder.read(FILES.moveProgram).replaceAll('\r\n', '\n');
    if (!isKnownProgram(FILES.moveProgram, program))
      refuse(
        `${FILES.moveProgram} is not one that this or an earlier version writes, and a rehearsal runs no other Erlang`,
      );
    const plan = readMovesFile(folder.read(FILES.moves), refuse);
    const lab = labMovesFile(plan, modelOf(this.production), (definitions) =>
      this.admit(JSON.stringify(definitions), refuse),
    );
    return { program, plan, lab };
  }
}
