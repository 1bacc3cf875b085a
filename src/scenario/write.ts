import { Document, isPair, visit } from 'yaml';

/** Sections whose entries each fit on a line. */
const LISTED = ['queues', 'exchanges', 'outcome', 'steps'];

/** A scenario, or a part of one, laid out as the built-in ones are: a queue or a step on each line. */
export function scenarioText(scenario: object): string {
  const document = new Document(scenario, { aliasDuplicateObjects: false });
  visit(document, {
    Collection(_, node, ancestors) {
      const [section, ...below] = ancestors.filter(isPair);
      if (section && (below.length > 0 || !LISTED.includes(String(section.key)))) node.flow = true;
    },
  });
  return document.toString({ lineWidth: 0 }).replace(/^( +- \w+:) \[ (n\d) \]$/gm, '$1 $2');
}

/** Runs of steps with an empty line between them. */
export function episodesText(head: object, episodes: readonly (readonly unknown[])[]): string {
  const blocks = episodes.map((steps) => scenarioText({ steps }).replace('steps:\n', ''));
  return `${scenarioText(head)}steps:\n${blocks.join('\n')}`;
}
