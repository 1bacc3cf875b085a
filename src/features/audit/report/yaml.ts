import { parseDocument, Scalar, visit } from 'yaml';
import { escapedInQuotes } from '../../../base/formatting.js';

/** YAML for stdout: printable and inert, with the same values and comments. */
export function printableYaml(text: string): string {
  if (escapedInQuotes(text) === text) return text;
  const document = parseDocument(text);
  visit(document, {
    Scalar(_, node) {
      if (typeof node.value === 'string' && escapedInQuotes(node.value) !== node.value) node.type = Scalar.QUOTE_DOUBLE;
    },
  });
  return escapedInQuotes(document.toString({ lineWidth: 0, doubleQuotedAsJSON: true }));
}
