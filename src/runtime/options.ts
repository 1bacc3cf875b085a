// How the options of a runtime are written as flags.

export function flagOf(key: string): string {
  return `--${key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
}

export function wordsOf(options: object): string[] {
  const written = (value: string | object): string =>
    typeof value === 'string'
      ? value
      : Object.entries(value)
          .map((pair) => pair.join('='))
          .join(',');
  return Object.entries(options).flatMap(([key, value]) => (value === undefined ? [] : [flagOf(key), written(value)]));
}
