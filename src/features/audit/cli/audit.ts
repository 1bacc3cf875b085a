import { UsageError } from '../../../base/errors.js';
import { listed } from '../../../base/formatting.js';
import type { SourceText } from '../../../base/read/text.js';
import { readText } from '../../../base/text-file.js';
import { worst } from '../../../check/verdict.js';
import { EXIT } from '../../../cli/exit.js';
import { PROGRAM, print, printJson, styleOf } from '../../../cli/output.js';
import { type Audited, auditDefinitions, type Question } from '../../../definitions/audit.js';
import { readClusterFiles, readClusters } from '../../../definitions/read/cluster-files.js';
import { MAX_CONF_MEGABYTES } from '../../../definitions/read/parts.js';
import { parseWaivers } from '../../../definitions/read/waivers.js';
import type { Severity } from '../../../definitions/rules/catalogue.js';
import { toMarkdown, toTerminal } from '../../../report/document.js';
import { MAX_YAML_MEGABYTES } from '../../../scenario/yaml.js';
import { type Evidence, healthOf } from '../live/health.js';
import { overall, withHealth } from '../overall.js';
import { auditsPage } from '../report/audit.js';
import { STANDARD_INPUT, sortInputs, standardInput, textOf } from './evidence.js';

export interface InputFlags {
  readonly conf?: string;
  readonly pick?: string;
  readonly waivers?: string;
  readonly rabbitmq?: string;
  readonly upgradeTo?: string;
  readonly nodes?: number;
  readonly failOn?: Severity | 'never' | undefined;
  readonly json?: true;
  readonly markdown?: true;
}

const MOST_NAMED = 3;

/** The files, as a heading names them. */
export function inputName(files: string | readonly string[]): string {
  const names = [files].flat().map((file) => (file === '-' ? STANDARD_INPUT : file));
  return names.length > MOST_NAMED ? `${names[0]} and ${names.length - 1} more files` : listed(names);
}

async function read(file: string, megabytes: number): Promise<SourceText> {
  if (file !== '-') return { file, text: readText(file, megabytes) };
  return { file: STANDARD_INPUT, text: await textOf(standardInput(), STANDARD_INPUT, megabytes) };
}

async function readInputs(
  files: readonly string[],
  flags: InputFlags,
): Promise<{ inputs: (string | SourceText)[]; evidence: Evidence; asked: Omit<Question, 'definitions'> }> {
  const { conf, waivers } = flags;
  if ([...files, conf, waivers].filter((each) => each === '-').length > 1)
    throw new UsageError('only one file can come from standard input');
  const { inputs, evidence } = await sortInputs(files);
  if (conf !== undefined) inputs.push({ ...(await read(conf, MAX_CONF_MEGABYTES)), isConf: true });
  const waived = waivers === undefined ? undefined : await read(waivers, MAX_YAML_MEGABYTES);
  const { rabbitmq, upgradeTo, nodes, failOn } = flags;
  return {
    inputs,
    evidence,
    asked: { rabbitmq, upgradeTo, nodes, failOn, waivers: waived && parseWaivers(waived.text, waived.file) },
  };
}

/** What the script writes lacks the arguments of bindings, and where links lead. */
function refuseEvidence({ named: [file] }: Evidence, purpose: string): void {
  if (file !== undefined)
    throw new UsageError(
      `${file}: ${purpose} cannot be made from a log or a collected file: give an export of the definitions`,
    );
}

/** About the one cluster that the files describe, or the one that is picked. */
export async function readQuestion(files: readonly string[], flags: InputFlags): Promise<Question> {
  const { inputs, evidence, asked } = await readInputs(files, flags);
  refuseEvidence(evidence, 'a rehearsal');
  return { ...asked, ...readClusterFiles(inputs, flags.pick) };
}

interface AuditFlags extends InputFlags {
  readonly all?: true;
  readonly plan?: string;
  readonly batch?: number;
}

export async function audit(files: readonly string[], flags: AuditFlags): Promise<number> {
  if (flags.plan !== undefined && flags.upgradeTo === undefined)
    throw new UsageError('--plan needs the version to upgrade to: add --upgrade-to, such as --upgrade-to 4.3');
  if (flags.batch !== undefined && flags.plan === undefined)
    throw new UsageError('--batch is for a plan: add --plan and a folder');
  const { inputs, evidence, asked } = await readInputs(files, flags);
  if (flags.plan !== undefined) refuseEvidence(evidence, 'a plan');
  const clusters =
    flags.plan === undefined ? readClusters(inputs, flags.pick, flags.nodes) : [readClusterFiles(inputs, flags.pick)];
  const health = healthOf(evidence);
  if (clusters.length > 1 && (evidence.named.length > 0 || evidence.collected.length > 0))
    throw new UsageError(
      'these files describe several clusters: with --pick, choose the one that the logs and collected files are of',
    );
  const live = flags.plan === undefined ? health?.live : undefined;
  const all = clusters.map((cluster) => auditDefinitions({ ...asked, ...cluster, live }));
  const ofFiles = overall(all.map((each) => each.audit));
  const audits = health ? withHealth(ofFiles, health) : ofFiles;
  if (flags.json) printJson(audits);
  else {
    const page = auditsPage(audits, { file: inputName(files), program: PROGRAM, all: flags.all });
    print(flags.markdown ? toMarkdown(page) : toTerminal(page, styleOf(process.stdout)));
  }
  if (flags.plan === undefined) return EXIT[audits.verdict];
  const { writePlan } = await import('./migration.js');
  return EXIT[worst([audits.verdict, writePlan(all[0] as Audited, flags.plan, flags)])];
}
