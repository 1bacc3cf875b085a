/** A Kubernetes quantity, such as `4Gi`, `500M`, `250m` or `1e9`. Any other text gives NaN. */
export function parseQuantity(text: string): number {
  const [, count, unit = '', binary] = /^([\d.]+(?:[eE][+-]?\d+)?)([mkKMGTPE]?)(i?)$/.exec(text) ?? [];
  const power = unit === 'm' ? -1 : ' KMGTPE'.indexOf(unit.toUpperCase() || ' ');
  return Number(count) * (binary ? 1024 : 1000) ** power;
}
