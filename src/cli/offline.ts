// The commands that never touch Docker.
import { readFileSync } from 'node:fs';
import { dirname, relative, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { commandLine, counted, printable } from '../base/formatting.js';
import { packagePath } from '../base/package.js';
import { createFile } from '../base/text-file.js';
import { sweptSettingWarnings } from '../definitions/scenario-settings.js';
import { catalogue, select } from '../load/catalogue.js';
import { loadScenario } from '../load/file.js';
import { hanging } from '../report/layout.js';
import { renderResult } from '../report/terminal.js';
import { withHeader } from '../scenario/write.js';
import { judgeSaved } from '../store/saved.js';
import { conclude } from './conclude.js';
import { EXIT } from './exit.js';
import { complain, PROGRAM, print, printJson, styleOf } from './output.js';

const WORST_FIRST = ['fail', 'inconclusive', 'pass'] as const;

export function list({ json }: { json?: true }): number {
  const scenarios = catalogue().map(({ suite, name, file }) => {
    const { question = '', description = '', cluster, when } = loadScenario(file);
    return { name, suite, question, description, nodes: cluster.nodes, rabbitmq: when?.rabbitmq ?? null, file };
  });
  if (json) {
    printJson({ scenarios });
    return EXIT.pass;
  }
  const widest = Math.max(...scenarios.map(({ name }) => name.length));
  for (const [index, { name, suite, question, rabbitmq }] of scenarios.entries()) {
    if (suite !== scenarios[index - 1]?.suite) print(`${index > 0 ? '\n' : ''}Suite ${suite}`);
    const text = rabbitmq === null ? question : `${question} (RabbitMQ ${rabbitmq})`;
    print(hanging(`  ${name.padEnd(widest)}  `, text, styleOf(process.stdout).width));
  }
  return EXIT.pass;
}

export function validate(words: readonly string[]): number {
  for (const { source, scenario } of select(words)) {
    const { cluster, queues, steps } = scenario;
    const size = [
      counted(cluster.nodes, 'node'),
      counted(Object.keys(queues).length, 'queue'),
      counted(steps.length, 'step'),
    ];
    print(printable(`${source}: valid (${size.join(', ')})`));
    for (const warning of sweptSettingWarnings(scenario)) complain(`${source}: warning: ${warning}`);
  }
  return EXIT.pass;
}

export async function check(dir: string, { json }: { json?: true }): Promise<number> {
  const results = await judgeSaved(dir);
  const worstFirst = WORST_FIRST.flatMap((verdict) => results.runs.filter((run) => run.verdict === verdict));
  if (!json) print(worstFirst.map((result) => renderResult(result, styleOf(process.stdout))).join('\n\n\n'));
  return conclude(results, json);
}

export function init(file: string): number {
  const schema = packagePath('scenario.schema.json');
  const nearby = relative(dirname(resolve(file)), schema).replaceAll('\\', '/');
  // A path inside the project works on a colleague's machine too.
  const place = relative('.', schema).startsWith('..') ? pathToFileURL(schema).href : encodeURI(nearby);
  const starter = readFileSync(packagePath('examples', 'starter.yaml'), 'utf8');
  const isNew = createFile(file, withHeader([`yaml-language-server: $schema=${place}`], starter));
  const done = isNew ? `Wrote ${file}` : `${file} is the starter scenario already`;
  print(printable(`${done}. Run it with: ${PROGRAM} ${commandLine(['run', file])}`));
  return EXIT.pass;
}
