import { Document, isCollection, isMap, isSeq, type YAMLMap } from 'yaml';

/** Lays the scenario out as the built-in ones are: each queue, binding and step on a line, where it fits. */
export function toYaml(
  scenario: object,
  header: string,
  comments: ReadonlyMap<number, string>,
  lineWidth = 120,
): string {
  const document = new Document(scenario, { aliasDuplicateObjects: false });
  const childrenOf = (node: unknown): unknown[] =>
    isMap(node) ? node.items.map(({ value }) => value) : isSeq(node) ? node.items : [];
  const under = (key: string): unknown[] => childrenOf(document.get(key));
  const steps = under('steps') as YAMLMap[];
  const inline = [
    ...['queues', 'exchanges', 'bindings', 'policies'].flatMap(under),
    ...steps.flatMap(childrenOf),
    ...under('outcome').flatMap(childrenOf).flatMap(childrenOf),
  ];
  for (const node of inline) if (isCollection(node)) node.flow = true;
  for (const [index, step] of steps.entries()) if (comments.has(index)) step.commentBefore = ` ${comments.get(index)}`;
  document.commentBefore = header;
  return document.toString({ lineWidth });
}
