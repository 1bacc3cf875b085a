// What a tool builds a deployment from: kustomizations, charts, Terraform's modules and Dockerfiles. None is imitated.
import { existsSync } from 'node:fs';
import { basename, dirname, resolve, sep } from 'node:path';
import { grouped } from '../../base/grouped.js';
import { isDockerfile } from '../../base/read/folders.js';
import type { SourceText } from '../../base/read/text.js';
import { mayBeBrokerImage, namesBroker } from './images.js';
import { type Part, type Unit, unreadable } from './parts.js';
import { needsHelm, needsKustomize, needsTerraform } from './rendering.js';
import { setsUpBroker } from './signs.js';

export interface Input extends SourceText {
  /** The user gave this very file, and not a folder that has it. */
  readonly isNamed: boolean;
}

const TERRAFORM = /"rabbitmq_\w+"|"cloudamqp_instance"|(engine_type|source)\s*=.*rabbit/i;

const isUnder = (file: string, folder: string): boolean =>
  `${resolve(file)}${sep}`.startsWith(`${resolve(folder)}${sep}`);
const isChart = ({ file }: SourceText): boolean => basename(file) === 'Chart.yaml';
const isTerraform = ({ file }: SourceText): boolean => /\.(tf|tf\.json|tfstate)$/.test(file);

function isKustomization({ file, text }: SourceText): boolean {
  return (
    /^kustomization(\.ya?ml)?$/i.test(basename(file)) || /^apiVersion: *["']?kustomize\.config\.k8s\.io/m.test(text)
  );
}

/** The paths that lead out of its folder, or into one below. */
function pathsIn({ file, text }: SourceText): string[] {
  const words = text.replace(/#.*/g, '').match(/[\w./-]{1,200}/g) ?? [];
  const paths = [...new Set(words)].filter((word) => !word.startsWith('/')).map((word) => resolve(dirname(file), word));
  return paths.filter((path) => path !== resolve(dirname(file)) && existsSync(path));
}

/** Those that may build a broker or its resources. One that takes in something that was not given may. */
function brokersKustomizations(inputs: readonly Input[], brokers: readonly Input[]): Map<Input, string[]> {
  const all = inputs.filter(isKustomization).map((each) => [each, [dirname(each.file), ...pathsIn(each)]] as const);
  const given = inputs.map(({ file }) => `${resolve(file)}${sep}`);
  const isGiven = (path: string): boolean => given.some((file) => file.startsWith(`${resolve(path)}${sep}`));
  const found = new Map<Input, string[]>();
  for (let count = -1; count < found.size; ) {
    count = found.size;
    const signs = [...brokers, ...found.keys()];
    for (const [each, paths] of all.filter(([other]) => !found.has(other))) {
      const isOpen = paths.some((path) => !isUnder(path, dirname(each.file)) && !isGiven(path));
      const hasSign = paths.some((path) => signs.some(({ file }) => isUnder(file, path)));
      if (each.isNamed || isOpen || hasSign || /rabbit/i.test(each.text)) found.set(each, [...paths]);
    }
  }
  return found;
}

function isBuiltOnBroker({ text }: SourceText): boolean {
  const bases = [...text.matchAll(/^(?:FROM +(?:--\S+ +)*|ARG +\w+="?)([^\s"]+)/gim)];
  return bases.some(([, image]) => mayBeBrokerImage(image)) || setsUpBroker(text);
}

/** The files that take each folder in as a module. */
function callersAmong(files: readonly Input[]): Map<string, { readonly caller: Input }[]> {
  const calls = files.flatMap((caller) =>
    [...caller.text.matchAll(/^\s*source *= *"(\.[^"]*)"/gm)].map(([, path = '']) => ({
      caller,
      folder: resolve(dirname(caller.file), path),
    })),
  );
  return grouped(calls, ({ folder }) => folder);
}

/** Only a module that no other takes in has a state to show. */
function rootsOf(file: Input, callers: ReturnType<typeof callersAmong>): Input[] {
  const above = (each: Input): Input[] => (callers.get(resolve(dirname(each.file))) ?? []).map(({ caller }) => caller);
  const all = new Set([file]);
  for (const each of all) for (const caller of above(each)) all.add(caller);
  const roots = [...all].filter((each) => above(each).length === 0);
  return roots.length > 0 ? roots : [file];
}

/** Names what needs a tool, and gives back the files that can be read by themselves. */
export function withoutSources(inputs: readonly Input[]): { units: Unit[]; plain: Input[] } {
  const units: Unit[] = [];
  const add = ({ file }: Input, part: (at: { file: string; line: number }, folder: string) => Part): unknown =>
    units.push({ files: [file], parts: [part({ file, line: 1 }, dirname(file))] });
  const hasTools = inputs.some((each) => isChart(each) || isKustomization(each));
  const brokers = inputs.filter(
    ({ text, file }) => hasTools && (namesBroker(text) || basename(file) === 'rabbitmq.conf'),
  );

  const kustomizations = brokersKustomizations(inputs, brokers);
  const bases = new Set([...kustomizations.values()].flatMap((paths) => paths.slice(1)));
  const tops = [...kustomizations.keys()].filter(({ file, isNamed }) => isNamed || !bases.has(resolve(dirname(file))));
  for (const each of tops.length > 0 ? tops : kustomizations.keys()) add(each, needsKustomize);

  const charts = inputs.filter(isChart).filter(({ file, text, isNamed }) => {
    const names = [...text.matchAll(/\bname: *["']?([\w.-]+)/g)].map(([, name]) => name);
    return isNamed || names.some(mayBeBrokerImage) || brokers.some((each) => isUnder(each.file, dirname(file)));
  });
  for (const each of charts)
    add(each, (at, folder) => needsHelm(at, 'only Helm can tell what this chart makes', folder));

  const modules = inputs.filter(
    (each) => isTerraform(each) && (each.isNamed || TERRAFORM.test(each.text) || setsUpBroker(each.text)),
  );
  const callers = callersAmong(inputs.filter(isTerraform));
  const roots = modules.flatMap((each) => (each.isNamed ? each : rootsOf(each, callers)));
  const folders = new Set<string>();
  for (const each of roots) {
    if (each.isNamed || !folders.has(dirname(each.file))) add(each, needsTerraform);
    folders.add(dirname(each.file));
  }

  const cause = 'the lab does not read a Dockerfile: name the settings and definitions that it copies, and waive this';
  for (const each of inputs)
    if (isDockerfile(each.file) && (each.isNamed || isBuiltOnBroker(each))) add(each, (at) => unreadable(at, cause));

  // A base or a patch is not what is applied, and a finding in it could be false.
  const built = [...kustomizations.values()].flat();
  const isPiece = ({ file, text }: Input): boolean =>
    basename(file) === 'values.schema.json' ||
    charts.some((chart) => isUnder(file, resolve(dirname(chart.file), 'templates'))) ||
    (/^\s*"?apiVersion"?:/m.test(text) && built.some((path) => isUnder(file, path)));
  const isSource = (each: Input): boolean =>
    isChart(each) || isKustomization(each) || isTerraform(each) || isDockerfile(each.file);
  return { units, plain: inputs.filter((each) => !isSource(each) && (each.isNamed || !isPiece(each))) };
}
