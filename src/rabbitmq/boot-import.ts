// The settings by which a node imports definitions each time that it boots.

/** What the value of each key is. */
const KEYS = new Map<string, 'path' | 'url' | 'backend'>([
  ['load_definitions', 'path'],
  ['management.load_definitions', 'path'],
  ['definitions.local.path', 'path'],
  ['definitions.https.url', 'url'],
  ['definitions.import_backend', 'backend'],
]);

export function importsAtBoot(key: string): boolean {
  return KEYS.has(key);
}

export function isImportPath(key: string): boolean {
  return KEYS.get(key) === 'path';
}
