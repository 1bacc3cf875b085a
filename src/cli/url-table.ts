import type { NodeUrls } from '../base/endpoint.js';
import { columns } from '../report/layout.js';

export function urlTable(nodes: readonly NodeUrls[]): string {
  return columns(
    nodes.map((node) => Object.values(node)),
    3,
  );
}
