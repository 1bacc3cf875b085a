import { columns } from '../report/layout.js';
import type { ConnectionUrls } from '../scenario/endpoint.js';

export function urlTable(nodes: readonly ConnectionUrls[]): string {
  return columns(
    nodes.map((node) => Object.values(node)),
    3,
  );
}
