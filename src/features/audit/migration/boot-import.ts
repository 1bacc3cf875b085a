// An import at boot writes the old policies and vhosts back, so it has nothing to import from the first change to the last.
// Its source is emptied and its setting stays, since a running node keeps a setting until its process ends, and so does
// a pod that a partition holds back.
import type { Conf } from '../../../base/conf.js';
import { bootImportOf } from '../../../definitions/model/settings.js';
import { command, FILES, onNode, type Paragraph, PLAIN_STEPS } from './runbook.js';

export const EMPTY_IMPORT: Paragraph = {
  text: 'Your nodes import definitions at every boot, so any restart would bring the old policies and vhosts back. Keep a copy of what they import, and replace it with "{}": the file, each file of the folder, or what the URL serves. Leave the settings as they are. Read it back on every node, and stop whatever else would deploy or import the old file. Until the last stage, a node that starts empty imports nothing, not even a user, so it must join the others.',
  actions: [{ kind: 'emptyImport' }],
};

export const EMPTY_IMPORT_WAY_BACK =
  'A feature flag cannot be disabled again. Put the old definitions back for the import at boot only if you give the upgrade up, and have undone every later stage that you began.';

export const REFILL_IMPORT: readonly Paragraph[] = [
  {
    text: 'Export the definitions as they are now. Unlike the old file, the export has the corrected policies, the types of the queues and the default queue type of each vhost. Keep it safe: it holds the hashes of the passwords.',
    actions: [command(['rabbitmqctl', 'export_definitions', onNode(FILES.bootExport)])],
  },
  {
    text: `Put ${FILES.bootExport} in place of the "{}" that the nodes import, and wherever you deploy that from. It also has what applications have declared, so take out what a boot should not make again.`,
    actions: [{ kind: 'refillImport' }],
  },
];

const CHANGES_NOTHING =
  /^((list|check|await)_\w+|list|(\w+_)?status|alarms|ping|server_version|export_definitions|eval)$/;

/** Follows what the nodes would import through a runbook. The lab's nodes import nothing, so no run shows it. */
export class BootImport {
  readonly #isSet: boolean;
  #isEmpty = false;
  #hasFreshExport = false;
  #isReported = false;

  constructor(
    conf: Conf,
    private readonly flaw: (line: number, cause: string) => void,
  ) {
    this.#isSet = bootImportOf(conf) !== undefined;
  }

  get isLeftEmpty(): boolean {
    return this.#isSet && this.#isEmpty;
  }

  empty(): void {
    this.#isEmpty = true;
  }

  fill(): void {
    this.#isEmpty = false;
  }

  fillWithExport(line: number): void {
    if (!this.#hasFreshExport)
      this.flaw(line, 'no export comes between the last change and this step, so a boot would import an older cluster');
    this.fill();
  }

  command(line: number, subcommand: string): void {
    if (subcommand === 'export_definitions') this.#hasFreshExport = true;
    else if (!CHANGES_NOTHING.test(subcommand)) this.change(line);
  }

  /** A change to the cluster, or a boot. */
  change(line: number): void {
    this.#hasFreshExport = false;
    if (!this.#isSet || this.#isEmpty || this.#isReported) return;
    this.#isReported = true;
    this.flaw(
      line,
      `the nodes import definitions at boot here, and a restart would undo this step or an earlier one: put "${PLAIN_STEPS.emptyImport}" before it, and give them back only after the last change`,
    );
  }
}
